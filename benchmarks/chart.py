"""Draw docs/images/speed.png from the table of timings in docs/performance.md."""

import re
from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).parents[1] / "docs"
TITLES = "20 Lloyd iterations", "a default fit", "predict"


def main() -> None:
    lines = (DOCS / "performance.md").read_text("utf-8").splitlines()
    rows = {
        line.split("|")[1].strip(" `"): leads for line in lines if len(leads := re.findall(r"\*\*([\d.]+)x", line)) == 3
    }
    figure, panels = plt.subplots(1, 3, sharey=True, figsize=(10, 3.8), layout="constrained")
    for column, (panel, title) in enumerate(zip(panels, TITLES, strict=True)):
        leads = [float(row[column]) for row in rows.values()]
        bars = panel.barh(list(rows), [lead - 1 for lead in leads], left=1, color="#0072b2")
        panel.bar_label(bars, [f"{lead:g}x" for lead in leads], padding=3, fontsize=8)
        panel.set(title=title, xscale="log", xlim=(1, 600), xticks=[1, 10, 100], xticklabels=["1x", "10x", "100x"])
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].invert_yaxis()
    figure.supxlabel("the fastest peer's time over ckmeans' time", fontsize=10)
    figure.savefig(DOCS / "images" / "speed.png", dpi=110)


if __name__ == "__main__":
    main()

"""What AutoKMeans's scores lose without each constant of its default rule.

    constants.py REAL SUITE [NAME ...]

REAL and SUITE are folders of labelled .npz files, as for groups.py. Each constant is switched off or, where that has no
meaning, moved well away. It is scored on the batteries that reach its stage.
"""

import sys
from contextlib import ExitStack
from functools import cache, partial
from unittest.mock import patch

from groups import load, ours, score

FEW = "suite", "touching", "lopsided"
MANY = "real", "lopsided"
TRIALS = {
    "SAMPLE_ROWS": (2048, FEW),
    "COMPONENTS": (16, MANY),
    "COPY_JUMP": (1e30, ("soiled",)),
    "STRAY": (1e9, ("soiled",)),
    "FLAG": (1e-9, ("soiled",)),
    "RANKS": ((3, 6, 12, 24, 48), FEW),
    "LEAST_DISPERSION": (1, FEW),
    "SHAPE_DIMENSION": (1.5, FEW),
    "PIECES": (128, FEW),
    "SWEEPS": (1, (*FEW, "real")),
    "GAP": (1e9, FEW),
    "CHANCES": (0, FEW),
    "CONTRAST": (1e9, FEW),
    "ELONGATION": (1, FEW),
    "NEAR": (3, FEW),
    "WINDOW": (0.6, FEW),
    "FACING": (0, (*FEW, "real")),
    "DEPTH": (1, FEW),
    "LUCK": (0, (*FEW, "small")),
    "POOLING": (0, FEW),
    "VALLEY": (1e9, FEW),
    "RIDGE": (1e9, FEW),
    "ROUND": (0, FEW),
    "STEP": (4, MANY),
    "PROBES": (32, MANY),
    "DETOUR": (1, MANY),
    "SHARPNESS": (0, MANY),
    "CUT_CORES": (1, MANY),
    "MAX_LOST": (0, ("touching", "real")),
    "LEAST_ROWS": (1, MANY),
}
cases = cache(load)


def mean_ari(battery: str) -> float:
    return score(partial(ours, n_threads=1), cases(battery))[0]


def main() -> None:
    real, suite, *names = sys.argv[1:]
    folders = {"real": real, "suite": suite}
    usual = cache(mean_ari)
    for name in names or TRIALS:
        value, batteries = TRIALS[name]
        before = [usual(folders.get(battery, battery)) for battery in batteries]
        with ExitStack() as changes:
            for path, module in list(sys.modules.items()):
                if path.startswith("ckmeans._find_k.") and hasattr(module, name):
                    changes.enter_context(patch.object(module, name, value))
            after = [mean_ari(folders.get(battery, battery)) for battery in batteries]
        shifts = (f"{battery} {now - then:+.3f}" for battery, now, then in zip(batteries, after, before, strict=True))
        print(f"{name} = {value}: {', '.join(shifts)}", flush=True)


if __name__ == "__main__":
    main()

"""The terminal tells all that the answer holds, and obeys nothing that a cell says."""

import numpy as np
import pandas as pd

import ckmeans


def test_each_cluster_has_its_name_words_rule_and_typical_rows(examples):
    result = ckmeans.segment(examples / "penguins-raw.csv", describe="Species")
    answer = result.answer()
    paragraphs = [part for part in result.summary().split("\n\n") if part.startswith("Cluster ")]
    assert len(paragraphs) == answer["k"]
    for i, paragraph in enumerate(paragraphs):
        parts = [answer["names"][i], answer["sets_apart"][i], answer["rules"][i]["text"], "(Pygoscelis"]
        parts += [f"Typical row {example['row']}: " for example in answer["examples"][i]]
        assert len(parts) == 7 and all(part in paragraph for part in parts)


def test_levels_stay_text_and_many_clusters_run_down_the_page():
    x = np.arange(120) // 10 + np.random.default_rng(0).normal(0, 0.01, 120)
    table = pd.DataFrame({"x": x, "kind": np.array(["\x1b[2Ja", "[red]b[/red]", "c\nd"])[np.arange(120) // 40]})
    for k in (3, 12):
        text = ckmeans.segment(table, k, describe="kind").summary()
        assert "\x1b" not in text and "[red]b[/red]" in text and "c d" in text
    assert text.count("Typical row") == 36 and "[red]b[/red] 100%" in text.split("Cluster 11")[1]

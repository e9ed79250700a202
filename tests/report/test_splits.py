"""How segments split from one k to the next is told, and drawn, by where their rows go."""

import pytest

from ckmeans._report.splits import change, diagram

ENTRIES = [
    {"k": 2, "sizes": [60, 40], "from_previous": None},
    {"k": 3, "sizes": [40, 35, 25], "from_previous": [[0, 35, 25], [40, 0, 0]]},
    {"k": 4, "sizes": [35, 25, 22, 18], "from_previous": [[0, 0, 22, 18], [35, 0, 0, 0], [0, 25, 0, 0]]},
]


def test_a_split_is_put_into_words():
    assert list(map(change, ENTRIES)) == ["", "60% splits into 35% and 25%", "40% splits into 22% and 18%"]


def test_the_parts_of_a_segment_lie_under_it_in_its_colour():
    bars = diagram(ENTRIES, 3)
    assert [[block.segment for block in bar.blocks] for bar in bars] == [[0, 1], [1, 2, 0], [0, 1, 2, 3]]
    assert [[block.kin for block in bar.blocks] for bar in bars] == [[1, 0], [1, 2, 0], [1, 2, 0, 0]]
    for bar in bars[1:]:
        assert sum(band.width for band in bar.bands) == pytest.approx(1)
        assert [band.top for band in bar.bands] == pytest.approx([band.bottom for band in bar.bands])

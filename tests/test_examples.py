"""The example programs run, and draw their pictures."""

import runpy

from PIL import Image


def test_the_comparison_with_dbscan(examples, tmp_path, capsys):
    runpy.run_path(str(examples / "compare_dbscan.py"))["main"](tmp_path / "out.png")
    lines = capsys.readouterr().out.splitlines()
    assert len(lines) == 9 and "k = 3, ARI 1.00, silhouette 0.57" in lines[0]
    assert Image.open(tmp_path / "out.png").width > 1000


def test_the_shapes(examples, tmp_path):
    runpy.run_path(str(examples / "shapes.py"))["main"](tmp_path / "out.png")
    assert Image.open(tmp_path / "out.png").width > 1000

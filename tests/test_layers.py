"""Imports, cimports and includes point only down the layers that pyproject.toml lists, and form no circle.

Import Linter reads only Python. So it gets a copy of the package in which each Cython file is a Python module that
imports what the file imports, cimports and includes.
"""

import os
import re
import shutil
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest

pytestmark = pytest.mark.checkout
ROOT = Path(__file__).parents[1]

FROM_IMPORT = re.compile(r"^ *from +([\w.]+) +c?import +(\([^)]*\)|.*)", re.MULTILINE)
PLAIN_IMPORT = re.compile(r"^ *c?import +(ckmeans.*)", re.MULTILINE)
INCLUDE = re.compile(r"""^ *include +["'](.*)["']""", re.MULTILINE)


def stand_in(source):
    """A .pyx and its .pxd are one module. An included file is one of its own."""
    return source.with_name(f"{source.stem}_pxi.py" if source.suffix == ".pxi" else f"{source.stem}.py")


def dotted(path, root):
    return ".".join(path.relative_to(root).with_suffix("").parts)


def write_stand_ins(source, package, root):
    """For a file and those that it includes, whose relative imports start from the same `package`."""
    text = source.read_text("utf-8")
    lines = [f"from {resolve_name(module, package)} import {names}" for module, names in FROM_IMPORT.findall(text)]
    lines += [f"import {modules}" for modules in PLAIN_IMPORT.findall(text)]
    for name in INCLUDE.findall(text):
        included = (source.parent / name).resolve(strict=True)
        lines.append(f"import {dotted(stand_in(included), root)}")
        write_stand_ins(included, package, root)
    with stand_in(source).open("a", encoding="utf-8") as file:
        file.writelines(line + "\n" for line in lines)


def lint(root):
    for source in [*root.rglob("*.pyx"), *root.rglob("*.pxd")]:
        write_stand_ins(source, dotted(source.parent, root), root)
    script = "import sys, importlinter.cli; sys.exit(importlinter.cli.lint_imports(sys.argv[1], no_cache=True))"
    command = [sys.executable, "-c", script, ROOT / "pyproject.toml"]
    environment = os.environ | {"PYTHONPATH": str(root), "PYTHONUTF8": "1", "COLUMNS": "200"}
    return subprocess.run(command, cwd=root, env=environment, capture_output=True, encoding="utf-8")


@pytest.fixture
def copy(tmp_path):
    pytest.importorskip("importlinter", reason="needs the lint extra")
    shutil.copytree(ROOT / "ckmeans", tmp_path / "ckmeans", ignore=shutil.ignore_patterns("*.so", "__pycache__"))
    return tmp_path.resolve()


def test_every_import_points_down_and_none_closes_a_circle(copy):
    done = lint(copy)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    "files",
    [
        {"_engine/stray.pxd": "from .._core cimport (\n    Options,\n)"},
        {"_engine/stray.pyx": "def late():\n    import ckmeans._data"},
        {"_engine/runtime/stray.pxd": "from ..rows cimport curve"},
        {"_engine/rows/stray.pyx": 'include "../filters/part.pxi"', "_engine/filters/part.pxi": ""},
        {"_engine/top.pyx": 'include "rows/stray.pxi"', "_engine/rows/stray.pxi": "from .filters cimport x"},
        {"_support/stray.py": "from .. import _core"},
        {"_fit/stray.pyx": "from .other cimport x", "_fit/other.pxd": "cimport ckmeans._fit.stray"},
        {"_fit/stray.pyx": "from . import other", "_fit/other.py": "from .stray import x"},
    ],
    ids=["cimport", "import", "in the engine", "include", "in an include", "from Python", "circle", "mixed circle"],
)
def test_a_stray_import_is_caught(files, copy):
    for name, text in files.items():
        (copy / "ckmeans" / name).write_text(text + "\n")
    done = lint(copy)
    assert done.returncode == 1
    assert "BROKEN" in done.stdout and "stray" in done.stdout


def test_the_root_holds_at_most_12_modules():
    modules = {path.stem for path in (ROOT / "ckmeans").iterdir() if path.suffix in (".py", ".pyx", ".pxd", ".pxi")}
    assert len(modules) <= 12, sorted(modules)

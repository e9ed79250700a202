"""Print pip constraints that pin each requirement in pyproject.toml to the oldest version that it allows."""

import re
import sys
import tomllib
from itertools import chain
from pathlib import Path

settings = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))
project = settings["project"]
extras = project["optional-dependencies"]
for requirement in chain(settings["build-system"]["requires"], project["dependencies"], *extras.values()):
    name = re.match(r"[\w.-]+", requirement)[0]
    if floor := re.match(r"[^;]*>= *([\w.]+)", requirement):
        print(f"{name}=={floor[1]}")
    elif name != project["name"] and requirement not in extras["test"] + extras["lint"]:
        sys.exit(f"{name} needs a minimum version in pyproject.toml")

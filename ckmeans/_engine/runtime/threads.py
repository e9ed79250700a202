"""How many threads to use."""

import math
import os
from functools import cache
from pathlib import Path

from . import dispatch, pool


def cgroup_quota(root: Path = Path("/sys/fs/cgroup"), membership: Path = Path("/proc/self/cgroup")) -> float:
    """The cores' worth of time that Linux grants this process: the tightest limit on its cgroup or above it."""
    cores = math.inf
    for line in _words(membership):
        _, controllers, path = line.split(":", 2) if line.count(":") >= 2 else ("", "other", "")
        if controllers and "cpu" not in controllers.split(","):
            continue
        group = Path(path.lstrip("/"))
        for folder in (root / controllers / part for part in (group, *group.parents)):
            limit = _words(folder / "cpu.max")
            limit = limit or _words(folder / "cpu.cfs_quota_us") + _words(folder / "cpu.cfs_period_us")
            if len(limit) == 2 and limit[0].isdigit():
                cores = min(cores, int(limit[0]) / int(limit[1]))
    return cores


def _words(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except (OSError, ValueError):
        return []


_own_quota = cache(cgroup_quota)


def default_threads() -> int:
    """The cores that this process may use, capped by its cgroup's quota and by OMP_NUM_THREADS."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if asked.isdecimal() and int(asked) > 0:
        cores = min(cores, int(asked))
    return math.ceil(min(cores, _own_quota()))


def build_info() -> dict[str, object]:
    """The instruction set in use (`isa`), those that this CPU could use, and the default number of `threads`."""
    return {"isa": dispatch.in_use(), "available_isas": dispatch.available(), "threads": default_threads()}


pool.set_default_threads(default_threads())

"""How many threads to use."""

import math
import os
from functools import cache
from pathlib import Path

from . import dispatch, pool


def cgroup_quota(root: Path = Path("/sys/fs/cgroup"), membership: Path = Path("/proc/self/cgroup")) -> float:
    """The cores' worth of time that Linux grants this process: the tightest limit on its cgroup or above it."""
    cores = math.inf
    for line in _text(membership).splitlines():
        if line.count(":") < 2:
            continue
        _, controllers, group = line.split(":", 2)
        for mount in _mounts(root, controllers):
            folder = _folder_of(mount, Path(group.lstrip("/")))
            for part in (folder, *folder.parents):
                cores = min(cores, _limit(mount / part))
    return cores


def _mounts(root: Path, controllers: str) -> list[Path]:
    """Where this hierarchy may be mounted, if it can limit the CPU. A mount may list controllers in any order."""
    if not controllers:  # version 2, alone or beside version 1
        return [root, root / "unified"]
    if "cpu" not in controllers.split(","):
        return []
    return [mount for mount in root.glob("*cpu*") if "cpu" in mount.name.split(",")]


def _folder_of(mount: Path, group: Path) -> Path:
    """A container's mount starts part of the way down the path that the kernel lists."""
    tails = (Path(*group.parts[depth:]) for depth in range(len(group.parts)))
    return next((tail for tail in tails if os.path.isdir(mount / tail)), Path())  # noqa: PTH112 (it never raises)


def _limit(folder: Path) -> float:
    words = _text(folder / "cpu.max").split()
    words = words or [_text(folder / name).strip() for name in ("cpu.cfs_quota_us", "cpu.cfs_period_us")]
    if len(words) == 2 and all(word.isdecimal() and int(word) > 0 for word in words):
        return int(words[0]) / int(words[1])
    return math.inf


def _text(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())
    except (OSError, ValueError):
        return ""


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

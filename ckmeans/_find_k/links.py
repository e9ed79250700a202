"""The reasons that a fit gives: its links, and how firmly each group stands."""

import numpy as np

from .._support.types import Doubles, Indices, Labels
from .arrays import MAX_EVIDENCE, between_labels
from .measure import intervals
from .partition import Findings

LINK = np.dtype(
    [
        *((name, np.int32) for name in ("a", "b")),
        *((name, np.float64) for name in ("cd", "md_ab", "md_ba", "intval", "aver", "evidence")),
        ("merged", np.bool_),
        ("reason", "U12"),
    ]
)
LINKED = 6  # a piece is linked to at most this many of its nearest


def list_links(found: Findings, cd: Doubles, groups: Labels) -> np.ndarray:
    """A record for each pair of neighbouring pieces, when they are put in these groups."""
    regions = found.partition.piece_regions
    a, b = _neighbours(cd, found, groups)
    links = np.empty(len(a), LINK)
    links["a"], links["b"], links["cd"], links["intval"] = a, b, cd[a, b], intervals(cd, found.md)[a, b]
    links["md_ab"], links["md_ba"], links["aver"] = found.md[a, b], found.md[b, a], (found.aver[a] + found.aver[b]) / 2
    links["evidence"], links["merged"] = found.evidence[a, b], groups[a] == groups[b]
    own = found.partition.cut(found.k, np.ones(len(groups)))
    links["reason"] = np.where(
        own[a] == own[b],
        np.where(links["merged"], np.where(links["evidence"] > 1, "chain", "no gap"), "min_clusters"),
        np.where(links["merged"], "max_clusters", found.reasons[regions[a], regions[b]]),
    )
    return links


def _neighbours(cd: Doubles, found: Findings, groups: Labels) -> tuple[Indices, Indices]:
    """Near pieces with no third between them, and the pairs by which the groups would merge."""
    count = len(cd)
    near = np.argpartition(cd, min(LINKED, count - 1), axis=1)[:, : LINKED + 1]
    own = np.arange(count)[:, None]
    detours = np.hypot(cd[own, near][:, None, :], cd[near[:, :, None], near[:, None, :]]).min(axis=2)
    linked = np.zeros(cd.shape, bool)
    linked[own, near] = detours >= cd[own, near] * (1 - 1e-12)
    a, b = found.partition.merges[count - found.k :].T
    linked[a, b] = True
    a, b = np.nonzero(np.triu(linked | linked.T, 1))
    return a, b


def firmness(found: Findings, groups: Labels) -> Doubles:
    """Each group's weakest evidence: against another group, or for being whole."""
    if not groups.any():
        return np.zeros(1)
    between = between_labels(np.minimum, found.evidence, groups)
    np.fill_diagonal(between, MAX_EVIDENCE)
    weakest: Doubles = between.min(axis=1)
    np.minimum.at(weakest, groups, found.margins[found.partition.piece_regions])
    return weakest

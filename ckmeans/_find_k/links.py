"""The reasons that a fit gives: its links, how firmly each group stands apart, and which other k come next."""

import numpy as np

from .._metrics.pairs import centre_distances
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
NEAR = 6  # a piece is linked to at most this many of its nearest
CHOICES = 5


def list_links(found: Findings, groups: Labels) -> np.ndarray:
    """A record for each pair of neighbouring pieces, when they are put in these groups."""
    cd = centre_distances(found.partition.piece_centers)
    a, b = _neighbours(cd, found, groups)
    links = np.empty(len(a), LINK)
    links["a"], links["b"], links["cd"], links["intval"] = a, b, cd[a, b], intervals(cd, found.md)[a, b]
    links["md_ab"], links["md_ba"], links["aver"] = found.md[a, b], found.md[b, a], (found.aver[a] + found.aver[b]) / 2
    links["evidence"], links["merged"] = found.evidence[a, b], groups[a] == groups[b]
    own = found.partition.cut(found.k, np.ones(len(groups)))
    links["reason"] = np.where(
        own[a] == own[b],
        np.where(links["merged"], np.where(links["evidence"] > 1, "chain", "no gap"), "min_clusters"),
        np.where(links["merged"], "max_clusters", np.where(found.valleys[a, b], "valley", "gap")),
    )
    return links


def _neighbours(cd: Doubles, found: Findings, groups: Labels) -> tuple[Indices, Indices]:
    """Near pieces with no third between them, and the pairs by which the groups would merge."""
    count = len(cd)
    near = np.argpartition(cd, min(NEAR, count - 1), axis=1)[:, : NEAR + 1]
    own = np.arange(count)[:, None]
    detours = np.hypot(cd[own, near][:, None, :], cd[near[:, :, None], near[:, None, :]]).min(axis=2)
    linked = np.zeros(cd.shape, bool)
    linked[own, near] = detours >= cd[own, near] * (1 - 1e-12)
    a, b = found.partition.merges[count - found.k :].T
    linked[a, b] = True
    a, b = np.nonzero(np.triu(linked | linked.T, 1))
    return a, b


def firmness(found: Findings, groups: Labels) -> Doubles:
    """Each group's weakest evidence against another."""
    if not groups.any():
        return np.zeros(1)
    between = between_labels(np.minimum, found.evidence, groups)
    np.fill_diagonal(between, MAX_EVIDENCE)
    return between.min(axis=1)  # type: ignore[no-any-return]


def next_choices(found: Findings, k: int) -> Indices:
    """Other numbers of groups, by how nearly their borders have evidence and the merges that they make have none."""
    against = np.log(
        np.clip(found.evidence[tuple(found.partition.merges[::-1].T)], 0.1, MAX_EVIDENCE)
    )  # [i] parts i + 1 groups into i + 2
    others = np.arange(1, len(against) + 2)
    doubts = np.abs(np.r_[0, np.cumsum(against)] - against[: found.k - 1].sum())  # summed over the changed borders
    order: Indices = others[np.lexsort((abs(others - k), doubts))]
    return order.compress(order != k)[:CHOICES]

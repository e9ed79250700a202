"""The gaps between clusters, as a table for the page."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._auto import AutoKMeans
from .._find_k.measure import gaps
from .._table.text import figure
from .sample import MOST_COMPARED

MOST_GAPS = 10  # the narrowest; wider ones decided nothing


def link_table(search: AutoKMeans) -> list[list[str]]:
    """The weakest link between each two groups or, within a single group, the links that came nearest to a gap."""
    links = np.sort(search.links_, order="evidence")
    ends = np.column_stack([links["a"], links["b"]])
    if search.n_clusters_ == 1:
        chosen = np.arange(len(links))[:-6:-1]
    else:
        ends = np.sort(search.piece_groups_[ends], axis=1)
        firsts = np.sort(np.unique(ends, axis=0, return_index=True)[1])
        chosen = firsts[ends[firsts, 0] != ends[firsts, 1]][:MOST_GAPS]
    rows = [["pieces" if search.n_clusters_ == 1 else "clusters", "gap", "spacing", "evidence", "decision"]]
    for link, (a, b) in zip(links[chosen], ends[chosen], strict=True):
        figures = [figure(link[field]) for field in ("intval", "aver", "evidence")]
        rows.append([f"{a} and {b}", *figures, f"{'merged' if link['merged'] else 'kept apart'}: {link['reason']}"])
    return rows


def gap_table(X: NDArray[Any], labels: NDArray[Any]) -> list[list[str]]:
    """The gap from each cluster to its nearest neighbour, narrowest first."""
    rows = [["clusters", "gap", "spacing"]]
    if 0 < labels.max() < MOST_COMPARED:
        found = gaps(X, labels)
        nearest = np.where(np.eye(len(found.cd), dtype=bool), np.inf, found.cd).argmin(axis=1)
        pairs = {(min(a, b), max(a, b)) for a, b in enumerate(nearest.tolist())}
        for a, b in sorted(pairs, key=lambda pair: found.intval[pair])[:MOST_GAPS]:
            rows.append([f"{a} and {b}", figure(found.intval[a, b]), figure(found.aver[[a, b]].mean())])
    return rows

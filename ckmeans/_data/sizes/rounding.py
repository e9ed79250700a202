"""Give each row that the transport problem shared between clusters to one of them, whole."""

from collections import defaultdict
from itertools import pairwise

Shared = dict[int, dict[int, int]]  # for each row, its amount in each of two or more clusters


def round_shares(shared: Shared) -> dict[int, int]:
    """Each row's cluster. No cluster's size changes by as much as the heaviest of these rows. It empties `shared`.

    Rows link clusters. Shifting amounts around a cycle of links changes no size. Shifting them along a path changes
    only those of its ends, and a path is followed until each end has no other shared row, so that one row is all that
    it can gain or lose. Each shift uses a share up.
    """
    rows_in: dict[int, dict[int, None]] = defaultdict(dict)  # ordered sets
    for row, amounts in shared.items():
        for cluster in amounts:
            rows_in[cluster][row] = None
    labels = {}
    while shared:
        start = next(iter(next(reversed(shared.values()))))
        clusters, rows = _walk(start, shared, rows_in)
        if clusters[0] != clusters[-1]:  # it has found one end
            clusters, rows = _walk(clusters[-1], shared, rows_in)
        forward = list(zip(rows, pairwise(clusters), strict=True))
        backward = [(row, (target, source)) for row, (source, target) in forward]
        shift, links = min((min(shared[row][ends[0]] for row, ends in way), way) for way in (forward, backward))
        for row, (source, target) in links:
            amounts = shared[row]
            amounts[source] -= shift
            amounts[target] += shift
            if amounts[source] == 0:
                del amounts[source], rows_in[source][row]
            if len(amounts) == 1:
                labels[row] = target
                del shared[row], rows_in[target][row]
    return labels


def _walk(start: int, shared: Shared, rows_in: dict[int, dict[int, None]]) -> tuple[list[int], list[int]]:
    """Clusters, and the rows that link them: from `start` to a dead end, or else around a cycle."""
    clusters = [start]
    cluster_places = {start: 0}
    row_places: dict[int, int] = {}
    rows: list[int] = []
    while (row := next((row for row in rows_in[clusters[-1]] if row not in rows[-1:]), None)) is not None:
        if row in row_places:  # it is in three or more clusters, and closes a cycle by two of them
            first = row_places[row] + 1
            return [*clusters[first:], clusters[first]], [*rows[first:], row]
        cluster = next(cluster for cluster in shared[row] if cluster != clusters[-1])
        row_places[row] = len(rows)
        rows.append(row)
        clusters.append(cluster)
        if cluster in cluster_places:
            return clusters[cluster_places[cluster] :], rows[cluster_places[cluster] :]
        cluster_places[cluster] = len(rows)
    return clusters, rows

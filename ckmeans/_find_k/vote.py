"""Groups in many dimensions: levels vote by their merit, and the one that agrees best with all the votes wins."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, compress

import numpy as np

from .._data.dense import DenseDataset
from .._metrics.formulas import adjusted_rand, best_jaccard, silhouette_widths
from .._support.arrays import overlaps
from .._support.privacy import LEAST_ROWS
from .._support.types import Doubles, Labels
from .arrays import BARELY, MAX_EVIDENCE, compact, components, means, overlay
from .communities import Graph, community_levels
from .constants import CUT_CORES, DETOUR, PROBES, RANKS, SAMPLE_ROWS, SHARPNESS, STRAY
from .neighbours import Neighbours
from .partition import Groups
from .passes import graph as graph_passes
from .valleys import Borders, centroid_levels, find_borders, valley_evidence

MAX_GROUPS = 4096  # the tables of pairs of groups then take about 1 GB
LEAST_VOTE = 0.03  # of the greatest: levels with less are not worth the time


@dataclass(eq=False)
class Voter:
    labels: Labels
    borders: Borders | None = None  # where they are known already
    votes: float = 0

    @cached_property
    def sizes(self) -> Doubles:
        return np.bincount(self.labels).astype(np.float64)

    @cached_property
    def together(self) -> float:
        """The share of all pairs of points that have the same label."""
        return float((self.sizes**2).sum()) / len(self.labels) ** 2

    def overlaps(self, other: "Voter") -> Doubles:
        """The points that each of its clusters shares with each of the other's."""
        return overlaps(self.labels, other.labels, len(self.sizes), len(other.sizes))

    def agreement(self, other: "Voter") -> float:
        """The adjusted Rand index, with a point paired with itself too."""
        both = float((self.overlaps(other) ** 2).sum()) / len(self.labels) ** 2
        return adjusted_rand(self.together, other.together, both)


class Merit:
    """How well a level's clusters stand apart, hold together, and divide the points."""

    def __init__(self, points: Doubles, ties: Graph, roads: Graph, random: np.random.Generator, threads: int) -> None:
        self.ties = ties
        self.probes = random.permutation(len(points))[:PROBES]
        straight = DenseDataset(points, n_threads=threads).distances(points[self.probes])
        self.paths = (DETOUR * straight).astype(np.float32)
        graph_passes.shorten_paths(roads.starts, roads.ends, roads.lengths, self.paths)

    def __call__(self, voter: Voter) -> float:
        return max(self._silhouette(voter), 0) * self.ties.uncut_share(voter.labels) * (1 - voter.together)

    def _silhouette(self, voter: Voter) -> float:
        """By paths through neighbours, which follow a curved group where straight lines leave it."""
        totals = graph_passes.total_paths(self.paths, voter.labels, len(voter.sizes))
        own = voter.labels[self.probes], np.arange(len(self.probes))
        others = voter.sizes[own[0]] - 1
        within = totals[own] / np.maximum(others, 1)
        totals[own] = np.inf
        beside = (totals / voter.sizes[:, None]).min(axis=0)
        widths = silhouette_widths(within, beside)
        return float(widths.sum(where=others > 0)) / len(widths)


def vote(points: Doubles, neighbours: Neighbours, resolution: float, seed: int, threads: int) -> Groups:
    random = np.random.default_rng(seed)
    by_angle = neighbours.by_angle(points)
    graphs = Graph(neighbours, RANKS[1]), Graph(by_angle, RANKS[2]), Graph(neighbours, RANKS[3])
    merit = Merit(points, graphs[1], Graph(by_angle, RANKS[1]), random, threads)
    runs = [_community_voters(graph, random) for graph in graphs]
    levels = [voter for run in runs for voter in run if len(voter.sizes) > 1]
    if len(points) < 2 * SAMPLE_ROWS:  # a larger sample is drawn only for more groups than k-means starts from
        for start in random.integers(1 << 32, size=2).tolist():
            for level in centroid_levels(points, resolution, start, threads):
                levels.append(Voter(level.labels, level.borders, votes=1))
    for voter in levels:
        voter.votes *= merit(voter) ** SHARPNESS * voter.together ** -np.log2(resolution**2)
    clumps = _clumps(neighbours)
    islands = runs[0][-1]
    _check_count(clumps or islands, max(levels, key=lambda voter: voter.votes, default=islands))
    levels = [voter for voter in levels if len(voter.sizes) <= MAX_GROUPS]
    voters = _with_valleys(points, neighbours, levels, resolution, threads)
    if not voters:
        apart = clumps or islands
        return _as_groups(apart, [apart], np.ones(1))
    votes = np.array([voter.votes for voter in voters])
    votes /= votes.sum()
    agreements = np.eye(len(voters))
    for a, b in combinations(range(len(voters)), 2):
        agreements[a, b] = agreements[b, a] = voters[a].agreement(voters[b])
    winner = voters[int((agreements * votes).sum(axis=1).argmax())]
    if clumps and len(clumps.sizes) < RANKS[0] * len(winner.sizes):  # so few together are so by chance
        return _as_groups(clumps, [clumps], np.ones(1))
    winner = _by_plurality(winner, voters, votes)
    return _as_groups(_with_islands(_without_loners(winner, neighbours), islands), voters, votes)


def _check_count(*levels: Voter) -> None:
    if (count := max(len(level.sizes) for level in levels)) > MAX_GROUPS:
        raise ValueError(
            f"X has at least {count} groups, and AutoKMeans finds at most {MAX_GROUPS}; "
            "fit parts of X one by one, or give KMeans their number"
        )


def _community_voters(graph: Graph, random: np.random.Generator) -> list[Voter]:
    """Each level has as many votes as resolutions that gave it."""
    voters: list[Voter] = []
    for labels in community_levels(graph, random):
        if not voters or labels is not voters[-1].labels:
            voters.append(Voter(labels))
        voters[-1].votes += 1
    return voters


def _with_valleys(
    points: Doubles, neighbours: Neighbours, levels: list[Voter], resolution: float, threads: int
) -> list[Voter]:
    """The levels that count: their borders lie in valleys, and cut through no cluster's core."""
    voters: list[Voter] = []
    for voter in sorted(levels, key=lambda voter: -voter.votes):
        if not voter.votes or (voters and voter.votes < LEAST_VOTE * voters[0].votes):
            break
        if _cut_cores(voter, neighbours) > CUT_CORES:
            continue
        borders = voter.borders or find_borders(points, means(points, voter.labels), voter.labels, threads)
        if valley_evidence(borders.pooled_depth(), resolution) > 1:
            voters.append(voter)
    return voters


def _cut_cores(voter: Voter, neighbours: Neighbours) -> float:
    """Of the nearest neighbours of each cluster's densest points, the share that lie in other clusters."""
    order = np.lexsort((neighbours.radius(RANKS[1]), voter.labels))
    labels = voter.labels[order]
    places = np.arange(len(order)) - np.searchsorted(labels, labels)
    cores = order[places * RANKS[2] <= voter.sizes[labels]]
    return float((voter.labels[neighbours.found[cores, : RANKS[0]]] != voter.labels[cores, None]).mean())


def _clumps(neighbours: Neighbours) -> Voter | None:
    """Groups too small for the graphs to see, such as triplicates, if most points are in one."""
    reach = neighbours.reach[:, : RANKS[1] + 1]
    jumps = reach[:, 2:] > STRAY * reach[:, 1:-1]
    if jumps.any(axis=1).mean() <= 0.5:
        return None
    ranks = np.where(jumps.any(axis=1), jumps.argmax(axis=1) + 2, RANKS[0])
    points, places = np.nonzero(np.arange(RANKS[1]) < ranks[:, None])
    labels = components(len(reach), np.column_stack([points, neighbours.found[points, places]]))
    return Voter(labels) if labels.any() else None


def _by_plurality(winner: Voter, voters: list[Voter], votes: Doubles) -> Voter:
    """Each point joins the group that the levels as fine as the winner mostly put it in."""
    fine = [len(voter.sizes) >= len(winner.sizes) for voter in voters]
    choices = np.array([voter.overlaps(winner).argmax(axis=1)[voter.labels] for voter in compress(voters, fine)])
    tallies = [np.einsum("i,ij->j", votes[fine], choices == choice) for choice in choices]
    return Voter(compact(choices[np.argmax(tallies, axis=0), np.arange(choices.shape[1])])[1])


def _without_loners(winner: Voter, neighbours: Neighbours) -> Voter:
    """A point or two that k-means has left alone join their nearest neighbour in a group."""
    labels = winner.labels.copy()
    alone = winner.sizes[labels] < LEAST_ROWS
    found = neighbours.found[alone]
    labels[alone] = labels[found[np.arange(len(found)), alone[found].argmin(axis=1)]]
    return Voter(compact(labels)[1])


def _with_islands(winner: Voter, islands: Voter) -> Voter:
    """Cut a group that is made up of whole connected parts of the graph, and of nothing else."""
    cells, cell_islands = overlay(winner.labels, islands.labels)
    partial = np.bincount(cells) < islands.sizes[cell_islands]
    mixed = np.bincount(winner.labels, partial[cells]) > 0
    return Voter(overlay(winner.labels, np.where(mixed[winner.labels], 0, islands.labels))[0])


def _as_groups(winner: Voter, voters: list[Voter], votes: Doubles) -> Groups:
    """A group's support is its best Jaccard index with a cluster of each voter."""
    support = np.zeros(len(winner.sizes))
    joined = np.zeros((len(support), len(support)))
    for voter, share in zip(voters, votes, strict=True):
        both = winner.overlaps(voter)
        support += share * best_jaccard(both)
        homes = both.argmax(axis=1)
        joined += share * (homes[:, None] == homes)
    return Groups(winner.labels, _evidence(joined), np.full(joined.shape, "vote"), _evidence(1 - support))


def _evidence(against: Doubles) -> Doubles:
    """1 if all the votes are against, and 3 if a ninth are."""
    return np.clip(against, MAX_EVIDENCE**-2, BARELY**-2) ** -0.5

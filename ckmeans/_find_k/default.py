"""The default rule, stage by stage: sample, pieces, groups, anchors, and the tree of other levels."""

import numpy as np

from .._data.dataset import Dataset
from .._metrics.pairs import centre_distances
from .._support.privacy import LEAST_ROWS
from .._support.types import Labels
from .anchors import place_anchors, settle
from .arrays import MAX_EVIDENCE, lloyd
from .constants import COMPONENTS, PIECES, RANKS, SAMPLE_ROWS, SHAPE_DIMENSION
from .few import group_few_points
from .gaps import Sides
from .measure import least_distances, spacings
from .neighbours import Neighbours
from .noise import piece_reach
from .partition import Findings, Groups, Partition, Settings
from .points import Sample
from .sample import draw_sample
from .shapes import credit_valleys, find_shapes
from .tree import order_merges
from .vote import vote

MAX_PIECES = 2048  # that a user may ask for
MAX_SAMPLE_ROWS = 4 * SAMPLE_ROWS


def find_groups(dataset: Dataset, settings: Settings) -> Findings:
    """Findings in which each region is a group, with `min_clusters` pieces or more if the rows allow."""
    size = _first_sample_size(dataset.shape[1])
    copies = True
    while True:
        sample, complete = draw_sample(dataset, size, settings.seed, settings.threads, copies)
        if sample.neighbours is None:
            return _one_row(sample)
        pieces = _cut_pieces(sample, settings)
        groups = _group(sample, sample.neighbours, pieces, settings)
        k = len(groups.evidence)
        if k == 1 and sample.doubtful_copies:  # then they are the only groups that there are
            copies = False
        elif k * RANKS[3] > size and size < MAX_SAMPLE_ROWS and not complete:  # some have too few rows in the sample
            size = min(2 * RANKS[3] * k, MAX_SAMPLE_ROWS)
        else:
            break
    if k == 1 and _has_few_popular_rows(sample) and dataset.all_weights() is None:
        evidence = np.full((len(sample.rows), len(sample.rows)), MAX_EVIDENCE)
        groups = Groups(sample.source.astype(np.int32), evidence, np.full(evidence.shape, "gap"), evidence[0])
        pieces = groups.labels
    return _findings(sample, sample.neighbours, pieces, groups, settings)


def _has_few_popular_rows(sample: Sample) -> bool:
    """Whether the rows are so few, and come so often, that the rows themselves are the groups."""
    most = max(np.median(sample.counts), RANKS[1] if sample.counts.min() > 1 else 0)
    return not sample.histogram and len(sample.rows) <= min(most, RANKS[-1])


def _first_sample_size(width: int) -> int:
    """Thin shapes need the most rows, and wide rows cost the most."""
    if width <= np.ceil(SHAPE_DIMENSION):
        return SAMPLE_ROWS
    return SAMPLE_ROWS // (2 if width <= 4 * COMPONENTS else 4)


def _one_row(sample: Sample) -> Findings:
    center = sample.rows.astype(np.float64)
    zero = np.zeros(1, np.int32)
    table = np.zeros((1, 1))
    partition = Partition(center, zero, center, zero, np.zeros((0, 2), np.int32))
    return Findings(partition, 1, table, np.full((1, 1), "gap"), np.zeros(1), table, np.zeros(1))


def _cut_pieces(sample: Sample, settings: Settings) -> Labels:
    """Each point's piece. A small sample needs smaller pieces, or they would span its gaps."""
    points = len(sample.points)
    usual = min(max(points // RANKS[0], min(points // 2, RANKS[3]), RANKS[1]), PIECES)
    count = max(settings.n_pieces or usual, min(2 * settings.min_clusters, MAX_PIECES))
    return lloyd(sample.plain, min(count, len(sample.rows)), settings.seed, settings.threads)[1][sample.source]


def _has_shapes(sample: Sample, neighbours: Neighbours) -> bool:
    few_columns = sample.points.shape[1] <= np.ceil(SHAPE_DIMENSION)
    return few_columns or len(sample.points) < RANKS[3] or neighbours.dimension < SHAPE_DIMENSION


def _group(sample: Sample, neighbours: Neighbours, pieces: Labels, settings: Settings) -> Groups:
    arguments = settings.resolution, settings.seed, settings.threads
    groups = find_shapes(sample.points, neighbours, pieces, *arguments) if _has_shapes(sample, neighbours) else None
    if groups is None or len(groups.evidence) > PIECES // 2:  # the pieces may then span several groups each
        groups = vote(sample.points, neighbours, *arguments)
    if not groups.labels.any() and len(sample.points) < RANKS[2]:
        groups = group_few_points(sample.points, settings)
    return groups


def _findings(sample: Sample, neighbours: Neighbours, pieces: Labels, groups: Groups, settings: Settings) -> Findings:
    threads = settings.threads
    anchors = place_anchors(sample, neighbours, pieces, groups.labels, LEAST_ROWS, threads)
    if _has_shapes(sample, neighbours):
        credit_valleys(groups, sample.points, np.bincount(anchors.groups) == 1, settings.resolution, threads)
    for least_rows in range(LEAST_ROWS, 0, -1):  # fewer only if so many groups are asked for that some must be smaller
        partition, kept, row_pieces = settle(sample, anchors, pieces, least_rows, threads)
        if len(partition.piece_centers) >= settings.min_clusters:
            break
    regions = partition.piece_regions
    cd = centre_distances(partition.piece_centers, threads)
    sides = Sides(sample.points, neighbours, row_pieces[sample.source], settings.resolution)
    merges, evidence = order_merges(sides, regions, cd, groups.evidence[np.ix_(kept, kept)])
    if settings.noise:
        reach = piece_reach(sample.rows, row_pieces, partition.piece_centers, regions)
        partition = partition._replace(piece_reach=reach)
    return Findings(
        partition=partition._replace(merges=merges.astype(np.int32)),
        k=len(kept),
        evidence=evidence,
        reasons=groups.reasons[np.ix_(kept, kept)],
        margins=groups.margins[kept],
        md=least_distances(sample.rows, row_pieces, partition.piece_centers, threads),
        aver=spacings(sample.rows, row_pieces, cd, "auto"),
    )

"""Starting centres that the engine cannot draw by itself: the user's, and those for sparse rows and for tables."""

from typing import Any

import numpy as np

from .._base.centers import nearest
from .._fit import bindings
from .._support.types import Doubles, Floats
from . import checks
from .rows import Rows, sample_of
from .tables import Part, SlicedTable, Table, merge_steps

NAMED_STARTS = "k-means++", "random"
SAMPLE_ROWS_PER_CLUSTER = 256  # as in the engine's own rehearsal
LEAST_SAMPLE_ROWS = 4096
LEAST_ROWS_PER_CLUSTER = 16  # of a sample that is cut down to MOST_SAMPLE_CELLS
MOST_SAMPLE_CELLS = 1 << 23
REHEARSAL_TOL = 2e-3  # a sample's own noise is larger than what more iterations would gain
ROUNDS = 4  # of k-means||, the first included. Bahmani et al. (2012) found that a handful do as well as log n
CANDIDATES_PER_CLUSTER = 2  # in each round
SKETCH_BANDS, SKETCH_WIDTH = 2, 64  # a column adds to one place in each band, so few pairs collide in all


def count_runs(init: Any, n_init: Any, runs_from_poor_starts: int) -> int:
    """How many runs to make. `init` is checked too, if it is a name."""
    named = isinstance(init, str)
    if named:
        checks.check_choice(init, "init", NAMED_STARTS)
    if isinstance(n_init, str):
        checks.check_choice(n_init, "n_init", ("auto",))
        return runs_from_poor_starts if callable(init) or (named and init == "random") else 1
    runs = checks.check_count(n_init, "n_init")
    return runs if named or callable(init) else 1


def starting_centers(
    init: Any, rows: Rows, weights: Doubles | None, k: int, runs: int, metric: str, seed: int, threads: int
) -> Doubles:
    """Each run's centres, as runs x k x d."""
    if isinstance(init, str):
        choose = _random_rows if init == "random" else _greedy_centers
        starts = np.empty((runs, k, rows.shape[1]))
        for run in range(runs):
            starts[run] = choose(rows, weights, k, (seed + run) % (1 << 64), threads)
        if metric == "cosine":  # a mean of rows that cancel has no direction, and any will do
            starts[~starts.any(axis=2), 0] = 1
    elif callable(init):
        shown, generator = _shown_to_user(rows), np.random.RandomState(seed % (1 << 32))
        given = (init(shown, k, generator) for _ in range(runs))
        starts = np.stack([checks.check_centers(centers, k, rows.shape[1], rows.dtype) for centers in given])
    else:
        starts = checks.check_centers(init, k, rows.shape[1], rows.dtype)[None]
    if metric == "cosine":
        return checks.unit_rows(starts.reshape(runs * k, -1), "init").reshape(starts.shape)  # type: ignore[no-any-return]
    return starts


def _shown_to_user(rows: Rows) -> Any:
    if isinstance(rows, Table):
        return rows.X
    checks.check_finite(rows)
    if not isinstance(rows, np.ndarray):
        return rows.copy()
    protected = rows.view()
    protected.flags.writeable = False
    return protected


def _random_rows(rows: Rows, weights: Doubles | None, k: int, seed: int, threads: int) -> Doubles:
    """Where rows repeat, clusters start empty, and Lloyd's loop refills them."""
    sample, weights = sample_of(rows, weights, 4 * k, seed)
    keys = np.random.default_rng(seed).exponential(size=sample.shape[0]) / (1 if weights is None else weights)
    chosen = sample[np.resize(np.argsort(keys)[:k], k)]
    return np.asarray(chosen if isinstance(chosen, np.ndarray) else chosen.toarray(), np.float64)


def _greedy_centers(rows: Rows, weights: Doubles | None, k: int, seed: int, threads: int) -> Doubles:
    """Cluster a small stand-in for the rows."""
    size = SAMPLE_ROWS_PER_CLUSTER * k + LEAST_SAMPLE_ROWS
    if isinstance(rows, Table) and not isinstance(rows, SlicedTable):
        return _rehearse(*_scalable_candidates(rows, k, size, seed), k, seed, threads)[0]
    if not isinstance(rows, np.ndarray | Table):
        return _sparse_centers(*sample_of(rows, weights, size, seed), k, seed, threads)
    size = min(size, max(MOST_SAMPLE_CELLS // rows.shape[1], LEAST_ROWS_PER_CLUSTER * k))
    return _rehearse(*sample_of(rows, weights, size, seed), k, seed, threads)[0]


def _rehearse(rows: Floats, weights: Doubles | None, k: int, seed: int, threads: int) -> tuple[Doubles, Any]:
    """A rough default fit's k centres, which repeat if the rows are too few, and its labels."""
    most = min(k, len(rows))
    centers, labels, _ = bindings.fit(
        rows, weights, most, "k-means++", 1, True, True, False, 100, REHEARSAL_TOL, 0, seed, threads
    )
    return centers[np.arange(k) % len(centers)], labels


def _sparse_centers(sample: Any, weights: Doubles | None, k: int, seed: int, threads: int) -> Doubles:
    """Cluster a narrow dense sketch of the rows, which roughly keeps their distances, and take the clusters' means.

    Rows themselves are poor seeds: most pairs share nearly nothing, so one centre soon wins almost every row.
    """
    n, d = sample.shape
    if d <= SKETCH_BANDS * SKETCH_WIDTH:
        return _rehearse(sample.toarray(), weights, k, seed, threads)[0]
    random, csr = np.random.default_rng(seed), type(sample)
    bands = []
    for _ in range(SKETCH_BANDS):
        places, signs = (
            random.integers(SKETCH_WIDTH, size=d, dtype=np.int32),
            random.choice(np.array([-1, 1], np.float32), d),
        )
        entries = sample.data * signs[sample.indices], places[sample.indices], sample.indptr
        bands.append(csr(entries, (n, SKETCH_WIDTH)).toarray())
    labels = _rehearse(np.hstack(bands), weights, k, seed, threads)[1]
    weights = np.ones(n) if weights is None else weights
    totals = np.bincount(labels, weights)
    means = (csr((weights / totals[labels], (labels, np.arange(n))), (len(totals), n)) @ sample).toarray()
    return means[np.arange(k) % len(means)]  # type: ignore[no-any-return]


def _scalable_candidates(table: Table, k: int, size: int, seed: int) -> tuple[Floats, Doubles]:
    """k-means|| over a sample that stays in its parts. Return the mean and weight of each candidate's rows."""
    share, wanted = size / table.shape[0], CANDIDATES_PER_CLUSTER * k + 16
    candidates = np.empty((0, table.shape[1]))
    for round_ in range(ROUNDS):
        drawn = table.reduce(_race, _merge_races, share, seed, round_, candidates, wanted)[1]
        candidates = np.concatenate([candidates, drawn])
    step = table.reduce(_weigh_candidates, merge_steps, share, seed, candidates)
    return step.means[step.weights > 0], step.weights[step.weights > 0]


def _race(part: Part, share: float, seed: int, round_: int, candidates: Doubles, wanted: int) -> tuple[Any, ...]:
    """Draw rows by weight times squared distance, as those whose exponential clocks ring first.

    Parts need not know each other's totals: the first `wanted` of them all are the draw.
    """
    rows, weights = part.sample(share, seed)
    if round_ == 0 and len(rows):
        checks.check_finite(rows)  # or a candidate would carry a bad cell to parts that have none
    random = np.random.default_rng([seed, part.first, round_ + 1])
    with np.errstate(divide="ignore", invalid="ignore"):
        keys = np.log(random.exponential(size=len(rows)) / weights)
        if len(candidates) and len(rows):
            gaps = 0.5 * rows - 0.5 * candidates[nearest(rows, candidates, part.threads)]
            largest = abs(gaps).max()  # keeps the squares within float64
            gaps /= largest
            keys -= np.log(np.einsum("ij,ij->i", gaps, gaps)) + 2 * np.log(largest)
    return _earliest(keys, rows, wanted)


def _merge_races(a: tuple[Any, ...], b: tuple[Any, ...]) -> tuple[Any, ...]:
    return _earliest(np.concatenate([a[0], b[0]]), np.concatenate([a[1], b[1]]), a[2])


def _earliest(keys: Doubles, rows: Floats, wanted: int) -> tuple[Doubles, Floats, int]:
    first = np.argsort(keys)[:wanted]
    first = first[keys[first] < np.inf]
    return keys[first], rows[first], wanted


def _weigh_candidates(part: Part, share: float, seed: int, candidates: Doubles) -> bindings.Step:
    rows, weights = part.sample(share, seed)
    if not len(rows):
        rows, weights = part.rows[:1], np.zeros(1)
    return bindings.Block(rows, weights, len(candidates), part.threads, 0).step(candidates)

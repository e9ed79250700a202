"""Starting centres and prices from samples of growing size, each of which leaves the next few rows to move."""

from typing import NamedTuple

import numpy as np

from ..._fit import bindings
from ..._fit.sizes.transport import Transport
from ..._support.arrays import members
from ..._support.types import Doubles, Floats, Labels
from ..dense import DenseDataset
from .limits import Limits

# These were set on towns, uniform and skewed rows and a real table, by the SSE that more of each buys.
GROWTH = 4  # from one sample to the next
LEAST_ROWS_PER_CLUSTER = 12  # 30 take half as long again, and end no lower
SAMPLE_TOL = 1e-3
# With few clusters, a single start can end 10% high. With more, their luck evens out. A swap also shifts every border
# between its two ends, so its cost grows with k while its gain shrinks.
MOST_SEARCHED_CLUSTERS = 64


class Start(NamedTuple):
    centers: Doubles
    prices: Doubles  # k + 1, for a Transport
    sse: float = 0  # of a sample


class Levels:
    """Samples that stand for the rows with equal weights, from the smallest. Few rows for each cluster need none."""

    def __init__(self, dataset: DenseDataset, limits: Limits, labels: Labels, seed: int) -> None:
        """`labels` sort the rows into strata, so that a sample gives each region its true share of the weight."""
        self.unit = dataset.unit()
        self._dataset = dataset
        self._limits = limits
        self._random = np.random.default_rng(seed)
        self._order = np.concatenate(members(labels, limits.k))
        self._running_total = None
        if limits.amounts is not None:
            self._order = self._order[limits.amounts[self._order] > 0]
            self._running_total = np.cumsum(limits.amounts[self._order])
        self.samples: list[Floats] = []
        size = len(self._order) // limits.k // GROWTH
        while size >= LEAST_ROWS_PER_CLUSTER:
            self.samples.insert(0, self._draw(size * limits.k))
            size //= GROWTH

    def priced(self, centers: Doubles) -> Start:
        """These very centres, with prices that nearly keep the limits."""
        start = _unpriced(centers)
        for sample in self.samples:
            start = start._replace(prices=self._run(sample, start, max_iter=0).prices)
        return start

    def best_start(self, free_centers: Doubles, max_iter: int) -> Start:
        """The best of three runs on the smallest sample, refined by swaps and then on each larger one.

        One starts from the centres of a fit without limits. The others start from rows, which lie where the weight is.
        """
        start = _unpriced(self._draw(self._limits.k))
        samples = self.samples
        if samples and self._limits.k <= MOST_SEARCHED_CLUSTERS:
            smallest, *samples = samples
            starts = [_unpriced(free_centers), start, _unpriced(self._draw(self._limits.k))]
            start = min((self._run(smallest, start, max_iter) for start in starts), key=_sse_of)
            start = self._run(smallest, start, max_iter, search=True)
        for sample in samples:
            start = self._run(sample, start, max_iter)
        return start

    def _draw(self, size: int) -> Floats:
        """Rows at even steps through the weight. A heavy one may come several times."""
        steps = (np.arange(size) + self._random.random()) * (self._limits.total / size)
        places = steps.astype(np.int64)
        if self._running_total is not None:
            places = np.searchsorted(self._running_total, places, "right")
        return self._dataset.take(self._order.take(places, mode="clip")).dense_rows()

    def _run(self, sample: Floats, start: Start, max_iter: int, search: bool = False) -> Start:
        limits = self._limits.for_sample(len(sample))
        threads = self._dataset.threads()
        source = Transport(sample, None, limits.least, limits.most, start.prices, self.unit, threads)
        centers, _, history = bindings.fit(
            source,
            limits.k,
            start.centers[None],
            threads=threads,
            search=search,
            spherical=self._dataset.metric == "cosine",
            max_iter=max_iter,
            tol=SAMPLE_TOL,
        )
        return Start(centers, source.prices, history.item(-1))


def _unpriced(centers: Floats) -> Start:
    return Start(centers.astype(np.float64), np.zeros(len(centers) + 1))


def _sse_of(start: Start) -> float:
    return start.sse

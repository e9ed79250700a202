"""The weight, mean and scatter of each cluster, in a form that adds up over the parts of a dataset."""

from typing import NamedTuple

from .._support.types import Doubles


class ClusterStatistics(NamedTuple):
    """Weighted sums of `unit * (row - origin)` for each cluster and column. An origin near its rows saves digits."""

    origins: Doubles  # k x d
    unit: float  # a power of two that keeps the squares within float64
    weights: Doubles  # k
    sums: Doubles  # k x d
    squares: Doubles  # k x d

    def means(self) -> Doubles:
        """A cluster with no weight stays at its origin."""
        divisors = self.weights.copy()
        divisors[divisors == 0] = 1
        return self.origins + self.sums / divisors[:, None] / self.unit

    def sse(self, centers: Doubles) -> float:
        """The weighted sum of squared distances from each cluster's rows to its line of `centers`."""
        shifts = self.origins * self.unit - centers * self.unit
        total = (self.squares + shifts * (2 * self.sums + self.weights[:, None] * shifts)).sum()
        return max(float(total), 0) / self.unit / self.unit

    def first(self, k: int) -> "ClusterStatistics":
        """The statistics of the first k clusters."""
        return ClusterStatistics(self.origins[:k], self.unit, self.weights[:k], self.sums[:k], self.squares[:k])

    def join(self, other: "ClusterStatistics") -> "ClusterStatistics":
        """The statistics of both sets of rows, which have the same origins and unit."""
        return self._replace(
            weights=self.weights + other.weights, sums=self.sums + other.sums, squares=self.squares + other.squares
        )

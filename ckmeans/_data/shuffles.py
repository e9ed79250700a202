"""Keep weights with their rows where Dask's shuffles, which order a partition's rows anew on each compute, are in X."""

from numbers import Real
from typing import Any

import dask

# Of the tasks that send rows into a shuffle on disk or between workers, where they arrive in any order. `set_index`,
# `merge`, `shuffle` and `sort_values` all make one. Nothing in Dask's public interface tells of this.
SENDERS = "shuffle-partition", "shuffle-transfer", "hash-join-transfer"


def shuffles_in(array: Any) -> set[str]:
    """A name for each shuffle that computing this Dask array runs."""
    names = {str(key[0] if isinstance(key, tuple) else key) for key in array.__dask_graph__()}
    return {name for name in names if any(sender in name for sender in SENDERS)}


def weighted_blocks(X: Any, weights: Any, frame: Any, sample_weight: Any) -> list[tuple[Any, Any]]:
    """Each block's rows and weights, delayed.

    X and `weights` are arrays in the same blocks. `frame`, if X was one, and `sample_weight` are as the user gave them.
    """
    shuffles = shuffles_in(X)
    if shuffles == shuffles_in(weights) or isinstance(sample_weight, Real):
        return list(zip(X.to_delayed().ravel(), weights.to_delayed(), strict=True))
    is_series = hasattr(sample_weight, "map_partitions")
    if frame is not None and is_series and sample_weight.npartitions == frame.npartitions:
        # Apart, Dask would shuffle each for the columns that it needs. In one expression they can share the shuffle.
        joined = frame.map_partitions(_beside, sample_weight, align_dataframes=False)
        if len(shuffles) == len(shuffles_in(weights)) == len(shuffles_in(joined.to_dask_array())):
            return [(dask.delayed(_rows_of)(block), dask.delayed(_weights_of)(block)) for block in joined.to_delayed()]
    raise ValueError(
        "X or sample_weight comes from a Dask shuffle, which orders its rows anew each time, so the weights cannot be "
        "matched to their rows; pass columns of one DataFrame for both, or persist that DataFrame first"
    )


def _beside(rows: Any, weights: Any) -> Any:
    joined = rows.set_axis(range(rows.shape[1]), axis=1)
    joined[rows.shape[1]] = weights.array  # by position
    return joined


def _rows_of(joined: Any) -> Any:
    return joined.iloc[:, :-1]


def _weights_of(joined: Any) -> Any:
    return joined.iloc[:, -1].to_numpy(float)

# The mini-batch update, without the GIL.

from .._engine.rows.batch cimport BatchClusters, RunningMeans
from .._engine.runtime.context cimport Context


# Fold in the clusters of a batch that was assigned to `running.centers`. It folds in all, or fails before the first.
# `merge_cost` is that of the cheapest merge of two clusters when it was last sought: 0 if unknown, infinity to never
# merge. Most batches stay below it, and are spared the search.
cdef void update_running_means(
    Context* context, const RunningMeans* running, const BatchClusters* batch, double* merge_cost
) noexcept nogil

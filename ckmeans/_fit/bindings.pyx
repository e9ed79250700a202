"""Whole calls from Python into the engine: arrays in, the GIL released, statuses raised.

Arguments are trusted to have passed `checks`. Cells are the exception: the engine finds NaN and infinity on its way.
"""

import numpy as np

from .._support.watching import note_progress, watcher

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint64_t

from .._engine.kernel cimport kernel
from .._engine.rows.dtypes cimport FLOAT64
from .._engine.rows.views cimport Rows
from .._engine.runtime.context cimport NOT_FINITE, Context, failed
from .._engine.runtime.memory cimport Arena, new_arena, release
from .._engine.seam cimport MAX_SCANNED_ROWS, Source, scan_pays
from .blocks cimport Block
from .calls cimport (
    Call, SparseView, array_of_doubles, float_centers_of, floats_of, memory_of, new_distances, new_labels,
    new_neighbours, rows_of,
)
from .column cimport column_fits
from .large.rounds cimport bytes_per_row
from .options cimport (
    AUTO_TOL, GIVEN, HIERARCHY, KMEANS_PLUS_PLUS, MANY_CLUSTERS, RANDOM_ROWS, Options, Stage, Start, default_budget,
    default_options, is_hierarchical,
)
from .python_source cimport PythonSource
from .restarts cimport Result, draw_hierarchical_start, fit_rows, fit_source
from .samples cimport count_weighted_rows
from .starts cimport choose_start_from_sample, copied_sample_size

from .._engine.limits import MAX_CLUSTERS

cdef int64_t max_clusters = MAX_CLUSTERS
cdef object empty = np.empty, ndarray = np.ndarray  # looking them up would be a visible part of a tiny call

MOST_SCANNED_ROWS = MAX_SCANNED_ROWS
STAGES = "splitting", "labelling", "moving rows", "iteration"  # by Stage
LEAST_OF_MANY_CLUSTERS = MANY_CLUSTERS
DEFAULT_MAX_ITER = default_options(1).max_iter


def assign(X, centers, int threads, double budget=INFINITY):
    """Each row's nearest centre."""
    cdef Call call = Call(threads)
    cdef Rows rows = rows_of(X, None)
    cdef Rows given = centers_of(centers, rows.d)
    labels = new_labels(rows.n)
    cdef int32_t* out = <int32_t*>memory_of(labels)
    budget = min(budget, default_budget(&rows))
    with nogil:
        kernel().assign(&call.context, rows, <const double*>given.data, given.n, budget, out, NULL)
    call.finish()
    return labels


def nearest(X, centers, int64_t m, int threads):
    """The distances and the numbers of each row's m nearest centres, which may be float32 too."""
    cdef Call call = Call(threads)
    cdef Rows rows = rows_of(X, None)
    cdef Rows given = floats_of(centers)
    if given.d != rows.d or not 1 <= m <= given.n:
        raise ValueError(f"the engine takes {m} or more centres of {rows.d} columns")
    found = new_neighbours(rows.n, m, rows.dtype)
    cdef void* lengths = memory_of(found[0])
    cdef int32_t* labels = <int32_t*>memory_of(found[1])
    with nogil:
        kernel().nearest(&call.context, rows, given, m, labels, lengths)
    call.finish()
    return found


def scan(X, centers, m, float unit_tolerance, int threads):
    """`nearest`, or for an m of None `assign`, where the rows are so few that a check of the centres would show.

    The centres are not trusted. The result is None for more rows, and for any flaw: see `scan` in seam.pxd.
    """
    cdef Rows rows = rows_of(X, None)
    cdef Rows given
    try:
        given = floats_of(centers)
    except (ValueError, BufferError):
        return None
    if not (scan_pays(&rows) and given.d == rows.d and 0 < given.n <= max_clusters):
        return None
    cdef int64_t count = 1
    cdef void* lengths = NULL
    if m is None:
        found = labels = new_labels(rows.n)
    elif 1 <= m <= given.n:
        count = m
        found = new_neighbours(rows.n, count, rows.dtype)
        lengths = memory_of(found[0])
        labels = found[1]
    else:
        return None
    cdef Call call = Call(threads)
    cdef int32_t* out = <int32_t*>memory_of(labels)
    with nogil:
        kernel().scan(&call.context, rows, given, unit_tolerance, count, out, lengths)
    if call.context.status == NOT_FINITE:
        return None
    call.finish()
    return found


def distances(X, centers, int threads):
    """The distance from each row to each centre. For float32 rows, the centres must be float32 values too."""
    cdef Call call = Call(threads)
    cdef Rows rows = floats_of(X)
    cdef Rows given = centers_of(centers, rows.d)
    result = new_distances((rows.n, given.n), rows.dtype)
    cdef void* out = memory_of(result)
    with nogil:
        kernel().distances(&call.context, rows, <const double*>given.data, given.n, out)
    call.finish()
    return result


def assign_sparse(X, centers, int threads):
    """`assign` for a CSR matrix. Its centres, and those of the next two, may be float32 too."""
    cdef Call call = Call(threads)
    cdef SparseView view = SparseView(X)
    cdef Rows given = float_centers_of(centers, view.rows.d)
    cdef Arena arena = new_arena(&call.context)
    labels = new_labels(view.rows.n)
    cdef int32_t* out = <int32_t*>memory_of(labels)
    with nogil:
        kernel().assign_sparse(&arena, view.rows, given, out, NULL, False)
    call.finish()
    return labels


def sparse_nearest(X, centers, int64_t m, int threads):
    """`nearest` for a CSR matrix."""
    cdef Call call = Call(threads)
    cdef SparseView view = SparseView(X)
    cdef Rows given = float_centers_of(centers, view.rows.d)
    if not 1 <= m <= given.n:
        raise ValueError(f"the engine takes {m} or more centres")
    found = new_neighbours(view.rows.n, m, view.rows.dtype)
    cdef void* lengths = memory_of(found[0])
    cdef int32_t* labels = <int32_t*>memory_of(found[1])
    with nogil:
        kernel().sparse_nearest(&call.context, view.rows, given, m, labels, lengths)
    call.finish()
    return found


def sparse_distances(X, centers, int threads):
    """`distances` for a CSR matrix."""
    cdef Call call = Call(threads)
    cdef SparseView view = SparseView(X)
    cdef Rows given = float_centers_of(centers, view.rows.d)
    result = new_distances((view.rows.n, given.n), view.rows.dtype)
    cdef void* out = memory_of(result)
    with nogil:
        kernel().sparse_distances(&call.context, view.rows, given, out)
    call.finish()
    return result


cdef Rows centers_of(centers, int64_t d) except *:
    cdef Rows given = floats_of(centers)
    if given.dtype != FLOAT64 or given.n == 0 or given.d != d:
        raise ValueError(f"the engine takes one or more float64 centres of {d} columns")
    return given


def seed(X, weights, int64_t k, uint64_t random, int threads):
    """k starting centres by greedy k-means++ over all the rows."""
    cdef Call call = Call(threads)
    cdef Rows rows = rows_of(X, weights)
    centers = empty((k, rows.d))
    cdef double[:, ::1] out = centers
    with nogil:
        kernel().seed(&call.context, rows, k, &random, &out[0, 0])
    call.finish()
    return centers


cdef Start start_named(name) except *:
    if name == "hierarchy":
        return HIERARCHY
    return RANDOM_ROWS if name == "random" else KMEANS_PLUS_PLUS


cdef Options options_for(start, int64_t k) except *:
    cdef Options options = default_options(k)
    options.start = start_named(start)
    options.search = options.start == KMEANS_PLUS_PLUS
    return options


def starts_hierarchically(start, int64_t k):
    """Whether a search from this named start does."""
    cdef Options options = options_for(start, k)
    return is_hierarchical(&options)


def can_start_from_all(start, int64_t k, int64_t n, double budget):
    """Whether `budget` bytes are enough for `fit` to draw this named start from n dense rows."""
    cdef Options options = options_for(start, k)
    return not is_hierarchical(&options) or n * bytes_per_row(&options) <= budget


def start_sample_size(*, int64_t k, start, int64_t n, int64_t d):
    """How many of n rows to sample for `start_from_sample`, if each takes d cells there. It may be more than n."""
    return copied_sample_size(start_named(start), k, n, d)


def can_sort_column(int64_t n, double budget):
    """Whether `budget` bytes are enough to find the optimum for n rows of one column."""
    return column_fits(n, budget)


def start_from_sample(
    sample, *, int64_t k, start, int64_t n, uint64_t seed, weights=None, bint spherical=False,
    int64_t max_iter=DEFAULT_MAX_ITER, int threads=0,
):
    """k starting centres, by "k-means++", "hierarchy" or "random", from a dense sample that stands for n rows.

    They repeat where the sample has too few distinct rows.
    """
    cdef Call call = Call(threads)
    cdef Rows rows = rows_of(sample, weights)
    cdef Options options = options_for(start, k)
    options.seed = seed
    let_watch(&options)
    options.spherical = spherical
    options.max_iter = max_iter
    if count_weighted_rows(&rows) == 0:
        raise ValueError("the sample has no row with a weight above zero")
    centers = empty((k, rows.d))
    cdef double* out = <double*>memory_of(centers)
    with nogil:
        if is_hierarchical(&options):
            draw_hierarchical_start(&call.context, rows, &options, out)
        else:
            choose_start_from_sample(&call.context, rows, n, &options, &seed, out)
    call.finish()
    return centers


def fit(
    X, int64_t k, start, weights=None, int threads=0, double budget=INFINITY, *, int64_t runs=1, bint search=False,
    bint thorough=False, bint renumber=False, bint spherical=False, int64_t max_iter=DEFAULT_MAX_ITER,
    tol=None, double abs_tol=0, uint64_t seed=0, observer=None,
):
    """Return the best run's centres, labels and SSE history. options.pxd says what the options are.

    X is an array or a CSR matrix, with its `weights`, or else the owner of a PythonSource. `start` is float64 centres
    as runs x k x d or, for an array, the name of a start. `observer(run, iteration, centers, labels, sse)` sees
    each iteration.
    """
    cdef Fit call = Fit(threads)
    cdef const double[:, :, ::1] given
    call.options = Options(
        k=k, runs=runs, start=GIVEN, given=NULL, search=search, thorough=thorough, renumber=renumber,
        spherical=spherical, max_iter=max_iter, tol=AUTO_TOL if tol is None else tol, abs_tol=abs_tol, seed=seed,
        budget=budget, observe=NULL, show_progress=NULL,
    )
    let_watch(&call.options)
    if isinstance(start, str):
        call.options.start = start_named(start)
    else:
        given = start
        call.options.given = &given[0, 0, 0]
    if observer is not None:
        call.observer = observer
        call.options.observe = observe
    if isinstance(X, ndarray):
        return call.over_array(X, weights)
    if call.options.start != GIVEN:
        raise ValueError("only an array has rows that the engine can draw a start from")
    if hasattr(X, "step"):
        return call.over_python_source(X)
    return call.over_sparse_rows(X, weights)


cdef class Fit(Call):
    """A call that fits, with what its observer needs."""

    cdef Options options
    cdef Result result
    cdef object centers, labels  # the arrays that `result` points into
    cdef object observer
    cdef PythonSource python_source  # or None

    cdef tuple over_array(self, X, weights):
        cdef Rows rows = rows_of(X, weights)
        self.make_centers(rows.d)
        self.make_labels(rows.n)
        with nogil:
            fit_rows(&self.context, rows, &self.options, &self.result)
        return self.outcome()

    cdef tuple over_sparse_rows(self, X, weights):
        """No Python between the steps: with many columns, copying the centres in and out would take most time."""
        cdef Block block = Block(X, weights, self.options.k, 0, INFINITY, self)
        self.make_centers(block.source.d)
        self.make_labels(block.n)
        with nogil:
            fit_source(&block.source, &self.options, &self.result)
        return self.outcome()

    cdef tuple over_python_source(self, owner):
        cdef PythonSource adapter = PythonSource(owner, self.options.k, self)
        self.make_centers(adapter.source.d)
        self.python_source = adapter
        with nogil:
            fit_source(&adapter.source, &self.options, &self.result)
        self.python_source = None  # it refers to this call, and a circle would hold the rows until the next collection
        self.labels = adapter.labels
        return self.outcome()

    cdef int make_centers(self, int64_t d) except -1:
        self.centers = empty((self.options.k, d))
        self.result.centers = <double*>memory_of(self.centers)
        return 0

    cdef int make_labels(self, int64_t n) except -1:
        self.labels = new_labels(n)
        self.result.labels = <int32_t*>memory_of(self.labels)
        return 0

    cdef tuple outcome(self):
        try:
            self.finish()
            history = array_of_doubles(self.result.history, (self.result.iterations + 1,))
        finally:
            release(&self.result.arena)
        centers = self.centers[:self.result.k] if self.result.k < self.options.k else self.centers
        return centers, self.labels, history

    cdef object present_labels(self, Source* source):
        rank = np.arange(source.k, dtype=np.int32)
        if self.python_source is not None:
            return self.python_source.owner.labels(rank)
        labels = new_labels(len(self.labels))
        cdef int32_t* out = <int32_t*>memory_of(labels)
        cdef const int32_t* in_order = <int32_t*>memory_of(rank)
        with nogil:
            source.labels(source, in_order, out)
        return labels


cdef void observe(Source* source, int64_t run, int64_t iteration, const double* centers, double sse) noexcept nogil:
    with gil:
        try:
            report(<Fit>source.context.owner, source, run, iteration, centers, sse)
        except BaseException as error:
            (<Call>source.context.owner).stop(error)


cdef int let_watch(Options* options) except -1:
    if watcher.get() is not None:
        options.show_progress = show_progress
    return 0


cdef void show_progress(Context* context, Stage stage, double done) noexcept nogil:
    with gil:
        try:
            note_progress(STAGES[stage], done)
        except BaseException as error:
            (<Call>context.owner).stop(error)


cdef int report(Fit call, Source* source, int64_t run, int64_t iteration, const double* centers, double sse) except -1:
    labels = call.present_labels(source)
    if not failed(source.context):
        call.observer(run, iteration, array_of_doubles(centers, (source.k, source.d)), labels, sse)
    return 0

"""Shows test_bounds.py what the engine's own filters compute. conftest.py builds it for each instruction set."""

import numpy as np

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint32_t

from ckmeans._engine.block cimport Block, prepare_block
from ckmeans._engine.filters.across cimport Point, point_of, squares_across
from ckmeans._engine.filters.boxes cimport (
    FANOUT, MAX_BOX_COLUMNS, bound_child, filter_children, filter_in_float64, pack_leaf, score_leaf,
)
from ckmeans._engine.filters.codes cimport (
    Codebook, Codes, EncoderScratch, Encoding, Quantizer, codes_in, encode_centers, max_words_per_point, new_quantizer,
    open_codebook,
)
from ckmeans._engine.filters.error_bounds cimport MAX_ROW_NORM, distance_above
from ckmeans._engine.filters.groups cimport CenterGroups, use_codes
from ckmeans._engine.filters.scores cimport Scoring, scorer_for, slots_within
from ckmeans._engine.filters.sparse cimport SparseLists, carve_sparse_lists, label_sparse_rows, list_candidates
from ckmeans._engine.filters.tags cimport tag_mask_for
from ckmeans._engine.filters.yinyang cimport MIN_ROWS_TO_PROBE, Yinyang, make_room_for_codes
from ckmeans._engine.paths cimport DIRECT, YINYANG
from ckmeans._engine.rows.dtypes cimport FLOAT32, FLOAT64, DType
from ckmeans._engine.rows.exact cimport squared_between
from ckmeans._engine.rows.frame cimport Frame
from ckmeans._engine.rows.labels cimport LEAF
from ckmeans._engine.rows.nearest cimport new_center_list
from ckmeans._engine.rows.views cimport Rows, SparseRows, dense_rows
from ckmeans._engine.runtime.arithmetic cimport round_up
from ckmeans._engine.runtime.context cimport Context, failed
from ckmeans._engine.runtime.memory cimport Arena, allocate_zeros, new_arena, new_floats, new_int32s, release
from ckmeans._engine.runtime.pool cimport new_context
from ckmeans._engine.runtime.scratch cimport Layout, worker_layout
from ckmeans._engine.runtime.simd cimport HAS_BYTES, LANES, vf
from ckmeans._engine.runtime.vectors cimport MAX_LANES, f_first
from ckmeans._engine.seam cimport Source
from ckmeans._engine.sparse_block cimport SparseBlock, open_sparse_block

HAS_BYTE_CODES = bool(HAS_BYTES)
VECTOR_LANES = LANES


cdef copied(const void* data, dtype, shape):
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    return np.frombuffer((<const char*>data)[:size], dtype).reshape(shape)


def exact_square(const double[::1] x, const double[::1] center):
    return squared_between(&x[0], &center[0], x.shape[0], 0)


def square_across(const float[::1] x, const double[::1] center):
    cdef float[::1] spare = np.empty(x.shape[0], np.float32)
    cdef Rows rows = dense_rows(&x[0], FLOAT32, 1, x.shape[0], NULL)
    cdef Point point = point_of(&center[0], x.shape[0], &spare[0])
    cdef vf squares
    squares_across(&rows, 0, &point, 1, &squares)
    return f_first(squares)


cdef class Probe:
    """A prepared block. Unless it keeps its `own_frame`, the filters see the rows as they are given."""

    cdef Context context
    cdef Source source
    cdef Block* block
    cdef object X
    cdef const double[:, ::1] centers
    cdef int64_t n, d, k

    def __init__(self, X, k, own_frame=False, budget=INFINITY):
        self.X = np.ascontiguousarray(X)
        self.n, self.d = X.shape
        self.k = k
        self.context = new_context(1)
        cdef DType dtype = FLOAT32 if X.dtype == np.float32 else FLOAT64
        cdef Rows rows = dense_rows(<const void*><size_t>self.X.ctypes.data, dtype, self.n, self.d, NULL)
        prepare_block(&self.context, rows, k, budget, &self.source)
        self.block = <Block*>self.source.state
        if not own_frame:
            self.block.frame.scale = 1
            for j in range(self.d):
                self.block.frame.origin[j] = 0
                self.block.frame.origin32[j] = 0

    def __dealloc__(self):
        if self.block != NULL:
            self.source.dispose(&self.source)

    def step(self, centers):
        """Return the labels."""
        self.centers = np.array(centers, float)
        self.source.step(&self.source, &self.centers[0, 0], self.block.problem.all_centers)
        assert not failed(&self.context)
        return copied(self.block.labels.current, np.int32, self.n)

    # Boxes, for rows that fit in one leaf

    cdef pack(self, centers, float* panel):
        assert self.block.path != DIRECT and self.block.path != YINYANG and self.n <= LEAF
        self.step(centers)
        pack_leaf(&self.block.boxes, 0, panel)

    def leaf_verdicts(self, centers):
        """Each row's label by float32 alone, or -1 if that is left in doubt."""
        cdef float panel[MAX_BOX_COLUMNS * LEAF]
        cdef int32_t labels[LEAF]
        self.pack(centers, panel)
        doubtful = score_leaf(panel, self.block.boxes.centers, self.d, self.block.problem.all_centers, self.k, labels)
        return np.array([-1 if doubtful >> i & 1 else labels[i] for i in range(self.n)])

    def kept_by_box(self, centers):
        """Whether the rows' float32 box keeps each centre."""
        cdef float panel[MAX_BOX_COLUMNS * LEAF]
        cdef float node[2 * MAX_BOX_COLUMNS * FANOUT]
        cdef uint32_t[::1] masks = np.zeros(self.k, np.uint32)
        self.pack(centers, panel)
        bound_child(node, 0, self.d, panel, panel, LEAF)
        filter_children(node, self.block.boxes.centers, self.d, self.block.problem.all_centers, self.k, &masks[0])
        return np.asarray(masks) & 1 == 1

    def kept_by_float64_box(self, centers):
        """The same for the float64 box of the first row."""
        cdef double[::1] squares = np.empty(self.k)
        cdef int32_t[::1] kept = np.empty(self.k, np.int32)
        self.step(centers)
        cdef const int32_t* all_centers = self.block.problem.all_centers
        count = filter_in_float64(&self.block.problem, 0, 1, all_centers, self.k, &squares[0], &kept[0])
        return np.isin(np.arange(self.k), kept[:count])

    # Groups

    def use_scores(self, str kind):
        """Make the next step use "shorts", "bytes" or "true" scores, whatever the last has learned."""
        assert self.block.path == YINYANG and self.n < MIN_ROWS_TO_PROBE
        cdef CenterGroups* groups = &self.block.yinyang.groups
        cdef bint as_bytes = kind != "shorts"
        if groups.quantizer.as_bytes != as_bytes:
            use_codes(groups, &self.block.frame, as_bytes)
            make_room_for_codes(&self.block.yinyang)
        groups.true_scores = kind == "true"

    def bounds(self):
        """Each row's upper bound, its lower bound for each centre's group, and the frame's scale."""
        cdef Yinyang* yinyang = &self.block.yinyang
        groups = yinyang.groups.count
        batches = copied(yinyang.bounds, np.float32, round_up(self.n, yinyang.batch_rows) * (groups + 1))
        batches = batches.reshape(-1, groups + 1, yinyang.batch_rows)
        upper = batches[:, 0].ravel()
        lower = batches[:, 1:].reshape(-1, groups, LANES).transpose(0, 2, 1).reshape(-1, groups)
        group_of = copied(yinyang.groups.group_of, np.int32, self.k)
        return upper[:self.n].astype(float), lower[:self.n, group_of].astype(float), self.block.frame.scale


cdef class Coded:
    """Rows and centres, encoded as they are given for "shorts", "bytes" or "true" scores, and those scores."""

    cdef Context context
    cdef Arena arena
    cdef Frame frame
    cdef Quantizer quantizer
    cdef Scoring job
    cdef int64_t n, d, k

    def __init__(self, const double[:, ::1] X, const double[:, ::1] centers, str kind):
        self.n = X.shape[0]
        self.d = X.shape[1]
        self.k = centers.shape[0]
        self.context = new_context(1)
        self.arena = new_arena(&self.context)
        cdef Arena* arena = &self.arena
        cdef int64_t width = self.d + MAX_LANES
        cdef int64_t room = round_up(self.n, LANES)
        cdef int64_t slots = round_up(self.k, LANES)
        self.frame.origin = <double*>allocate_zeros(arena, width, sizeof(double))
        self.frame.scale = 1
        self.quantizer = new_quantizer(&self.frame, self.d, kind != "shorts")
        cdef EncoderScratch scratch = EncoderScratch(
            values=new_floats(arena, LANES * width), words=new_int32s(arena, LANES * max_words_per_point(self.d))
        )
        cdef Codes codes = codes_in(new_int32s(arena, room * max_words_per_point(self.d)), self.quantizer.stride, room)
        cdef Encoding request = Encoding(
            rows=dense_rows(&X[0, 0], FLOAT64, self.n, self.d, NULL), start=0, places=new_center_list(arena, self.n),
            count=self.n, max_norm=MAX_ROW_NORM, spare=scratch.values, out=codes,
        )
        self.quantizer.encode(&self.quantizer, &request)
        cdef Codebook book
        open_codebook(&book, arena, self.d, self.k)
        for slot in range(0, self.k, LANES):
            encode_centers(&book, &self.quantizer, &centers[0, 0], self.k, slot, scratch)

        self.job = Scoring(
            rows=codes, centers=book.codes, depth=self.quantizer.depth, stride=self.quantizer.stride,
            true_scores=kind == "true", places=request.places, count=self.n, start=0, stop=slots,
            tag_mask=tag_mask_for(slots), ahead=NULL, scores=new_floats(arena, room * slots), pitch=slots,
            firsts=new_int32s(arena, room), seconds=new_int32s(arena, room),
        )
        if kind == "true":
            self.job.rows.norm = codes.true_norm
            self.job.centers.norm = book.codes.true_norm
        scorer_for(&self.quantizer)(&self.job)

    def __dealloc__(self):
        release(&self.arena)

    cdef per_row(self, const float* values):
        return copied(values, np.float32, self.n).astype(float)

    @property
    def slack(self):
        return self.quantizer.slack

    @property
    def points(self):
        """The rows that the codes stand for."""
        words = copied(self.job.rows.words, np.int32, (self.n, self.quantizer.stride))
        whole = words.view(np.int8 if self.quantizer.as_bytes else np.int16)[:, :self.d]
        return whole * self.per_row(self.job.rows.step)[:, None]

    @property
    def errors(self):
        return self.per_row(self.job.rows.error)

    @property
    def lengths(self):
        return self.per_row(self.job.rows.length)

    @property
    def scores(self):
        return copied(self.job.scores, np.float32, (self.n, self.job.pitch))[:, :self.k].astype(float)

    def within(self, double distance):
        """The centres that a recheck or the seeding would measure, to find all within `distance` of the first row."""
        cdef int32_t[::1] near = np.empty(self.job.stop + LANES, np.int32)
        cdef float radius = distance_above(distance) + self.job.rows.error[0]
        cdef float rest
        count = slots_within(self.job.scores, self.job.centers.error, 0, self.job.stop, radius, &near[0], &rest)
        return list(near[:count])


def sparse_filter(const double[::1] row, const double[:, ::1] centers):
    """For one row with every column stored: its scores, the slack, and the centres that stay candidates."""
    cdef int64_t d = row.shape[0]
    cdef int64_t k = centers.shape[0]
    cdef const int32_t[::1] columns = np.arange(d, dtype=np.int32)
    cdef const int64_t[::1] starts = np.array([0, d], np.int64)
    cdef SparseRows rows = SparseRows(
        values=&row[0], columns=&columns[0], starts=&starts[0], dtype=FLOAT64, n=1, d=d, sample_weight=NULL
    )
    cdef Context context = new_context(1)
    cdef SparseBlock block
    cdef int32_t label
    block.arena = new_arena(&context)
    open_sparse_block(&block, rows, k)
    cdef Rows given = dense_rows(&centers[0, 0], FLOAT64, k, d, NULL)
    label_sparse_rows(&block.filter, given, new_center_list(&block.arena, k), &label)
    block.filter.labelled = False
    cdef Layout layout = worker_layout(block.filter.scratch, 0)
    cdef SparseLists lists = carve_sparse_lists(&layout, &block.filter)
    count = list_candidates(&block.filter, 0, &lists)
    found = copied(lists.scores, float, k), block.filter.slack, copied(lists.candidates, np.int32, count).tolist()
    release(&block.arena)
    return found

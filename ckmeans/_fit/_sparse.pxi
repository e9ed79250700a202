# A SciPy CSR matrix as the engine takes it.


cdef class SparseView:
    """Rows that have passed `check_sparse`, with their weights. `fit` takes one as its source."""

    def __cinit__(self, X, weights=None):
        cdef Rows values = rows_of(X.data[None], weights)
        self.X, self.weights = X, weights
        self.columns, self.starts = np.asarray(X.indices, int32), np.asarray(X.indptr, np.int64)
        self.rows = SparseRows(
            values=values.data, columns=&self.columns[0], starts=&self.starts[0], dtype=values.dtype, n=X.shape[0],
            d=X.shape[1], sample_weight=values.sample_weight,
        )

    @property
    def shape(self):
        return self.X.shape

    @property
    def dtype(self):
        return self.X.dtype

    def assign(self, const double[:, ::1] centers, int threads):
        """Each row's nearest centre."""
        cdef Call call = Call(threads)
        labels = empty(self.rows.n, int32)
        cdef int32_t[::1] out = labels
        with nogil:
            kernel().assign_sparse(&call.context, self.rows, &centers[0, 0], centers.shape[0], &out[0])
        call.finish()
        return labels

    def distances(self, const double[:, ::1] centers, int threads):
        """The distance from each row to each centre."""
        cdef Call call = Call(threads)
        result = empty((self.rows.n, centers.shape[0]), self.X.dtype)
        cdef void* out = <void*>rows_of(result, None).data
        with nogil:
            kernel().sparse_distances(&call.context, self.rows, &centers[0, 0], centers.shape[0], out)
        call.finish()
        return result

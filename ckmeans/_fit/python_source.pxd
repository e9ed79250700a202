# A Python object as a Source, for Lloyd's loop to run over.

from .._engine.seam cimport Source
from .calls cimport Call


cdef class PythonSource:
    cdef Source source
    cdef Call call
    cdef object owner
    cdef object arrays  # that `source.stats` points into
    cdef object labels  # what `owner.labels` last returned. `source.labels` writes nothing, since they may be lazy

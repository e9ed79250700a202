# A context of one thread, with which a task can call the engine while other tasks do so too.

from ..._engine.runtime.context cimport STOPPED, Context, Status, fail, failed
from ..._engine.runtime.pool cimport new_context, should_stop


cdef struct Nested:
    Context context
    Context* outer
    int worker


cdef inline bint outer_has_stopped(void* owner) noexcept nogil:
    cdef const Nested* nested = <Nested*>owner
    return should_stop(nested.outer, nested.worker)


cdef inline void open_nested(Nested* nested, Context* outer, int worker) noexcept nogil:
    nested.context = new_context(1)
    nested.context.interrupted = outer_has_stopped
    nested.context.owner = nested
    nested.outer = outer
    nested.worker = worker


cdef inline void close_nested(Nested* nested) noexcept nogil:
    """Pass on a failure of its own."""
    if failed(&nested.context) and nested.context.status != STOPPED:
        fail(nested.outer, <Status>nested.context.status)

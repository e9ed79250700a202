# Sorting clusters by a number.

from libc.math cimport isnan
from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport qsort


cdef struct SortItem:
    double key
    const double* point  # breaks a tie of keys, by its first coordinate that differs
    int64_t d  # 0 to break it by `cluster` alone
    int32_t cluster


cdef inline int compare_items(const void* left, const void* right) noexcept nogil:
    cdef const SortItem* a = <const SortItem*>left
    cdef const SortItem* b = <const SortItem*>right
    cdef int64_t j
    if a.key != b.key:
        return -1 if a.key < b.key else 1
    for j in range(a.d):
        if a.point[j] != b.point[j]:
            return -1 if a.point[j] < b.point[j] else 1
    return a.cluster - b.cluster


cdef inline SortItem sort_item(double key, int64_t cluster) noexcept nogil:
    return SortItem(key=0 if isnan(key) else key, point=NULL, d=0, cluster=<int32_t>cluster)


cdef inline void sort_items(SortItem* items, int64_t count) noexcept nogil:
    qsort(items, count, sizeof(SortItem), compare_items)

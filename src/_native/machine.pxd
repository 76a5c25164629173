# The types, intrinsics, interrupt check and search that kernels share.

from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.exc cimport PyErr_CheckSignals
from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

ctypedef int8_t i8
ctypedef int16_t i16
ctypedef int32_t i32
ctypedef int64_t i64
ctypedef uint8_t u8
ctypedef uint16_t u16
ctypedef uint32_t u32
ctypedef uint64_t u64

cdef extern from "machine.h" nogil:
    ctypedef void vectorised
    ctypedef double *unshared
    void prefetch(const void *address)
    void prefetch_once(const void *address)
    uint64_t add_product(uint64_t high, uint64_t *low, uint64_t a, uint64_t b)
    int lowest_bit(uint64_t bits)

# The layout of NumPy's bitgen_t, which is part of its stable C interface.
cdef struct BitGenerator:
    void *state
    void *next_uint64
    void *next_uint32
    double (*next_double)(void *state) noexcept nogil


cdef inline BitGenerator *source_of(bits) except NULL:
    """The C side of a NumPy bit generator, to be used only while its lock is held."""
    return <BitGenerator *>PyCapsule_GetPointer(bits.capsule, "BitGenerator")


cdef inline void *memory_of(array) except? NULL:
    """The data of a held, contiguous array of a known type, far quicker than by a view."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_SIMPLE)
    cdef void *data = view.buf
    PyBuffer_Release(&view)
    return data


cdef inline int poll(double *since, double work) except -1 nogil:
    """Count a loop's elementary steps, and let Ctrl-C through every few million."""
    since[0] += work
    if since[0] > 4e6:
        since[0] = 0
        with gil:
            PyErr_CheckSignals()
    return 0


cdef inline u64 multiply_high(u64 a, u64 b) noexcept nogil:
    cdef u64 low = 0
    return add_product(0, &low, a, b)


cdef inline i64 find(const i32 *keys, i64 low, i64 end, i64 key) noexcept nogil:
    """The place of a key among some that rise, or -1. The search has no branch to mispredict."""
    cdef i64 length = end - low, half
    while length > 1:
        half = length >> 1
        low += half * (keys[low + half] <= key)
        length -= half
    return low if length and keys[low] == key else -1

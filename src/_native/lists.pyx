"""Python objects by the million: reading lists of them, and writing arrays."""

import numpy as np

cimport cython
from cpython.dict cimport PyDict_GetItemWithError
from cpython.float cimport PyFloat_AS_DOUBLE, PyFloat_CheckExact
from cpython.list cimport PyList_GET_ITEM
from cpython.long cimport PyLong_AsDouble, PyLong_AsLongLongAndOverflow, PyLong_CheckExact
from cpython.object cimport Py_EQ, PyObject, PyObject_RichCompareBool

from machine cimport i32, i64, memory_of, prefetch, u32, u64

cdef extern from "Python.h":
    int PyUnicode_Equal(a, b) except -1

cdef enum:
    # Items that go through each stage together, so that their cache misses overlap.
    BATCH = 32

cdef struct Slot:
    PyObject *label
    u32 tag
    i32 code


cdef inline i32 entry(item, dict numbers, bint growing) except? -2:
    cdef PyObject *found = PyDict_GetItemWithError(numbers, item)
    if found != NULL:
        return <object>found
    return numbers.setdefault(item, len(numbers)) if growing else -1


cdef inline u32 tag_of(item) except? 0:
    """Every bit of the hash counts in the low bits: those of 1/4 and 1/2 differ only at the top."""
    cdef u64 bits = <u64>hash(item) * 0x9E3779B97F4A7C15ULL
    return (bits ^ bits >> 32) * 0x9E3779B97F4A7C15ULL >> 32


cdef inline bint equal(a, b) except -1:
    if type(a) is str and type(b) is str:
        return PyUnicode_Equal(a, b)
    # As in a dict, labels of different hashes are never compared: some would raise.
    return a is b or (hash(a) == hash(b) and PyObject_RichCompareBool(a, b, Py_EQ))


@cython.final
@cython.internal
cdef class Met:
    """The labels that a call has met, in a table that, unlike a dict, can be prefetched."""

    cdef object memory
    cdef list labels
    cdef Slot *slots
    cdef u32 mask

    def __cinit__(self):
        self.labels = []
        self.resize(4096)

    cdef int resize(self, size_t size) except -1:
        cdef size_t k, old_size = self.mask + 1 if self.slots else 0
        cdef size_t place
        memory = np.zeros(size * sizeof(Slot), np.uint8)
        cdef Slot *slots = <Slot *>memory_of(memory)
        for k in range(old_size):
            if self.slots[k].label:
                place = self.slots[k].tag & (size - 1)
                while slots[place].label:
                    place = (place + 1) & (size - 1)
                slots[place] = self.slots[k]
        self.memory, self.slots, self.mask = memory, slots, size - 1
        return 0

    cdef inline i32 code(self, item, u32 tag, dict numbers, bint growing) except? -2:
        cdef u32 place = tag & self.mask
        while self.slots[place].label:
            if self.slots[place].tag == tag and equal(<object>self.slots[place].label, item):
                return self.slots[place].code
            place = (place + 1) & self.mask
        cdef i32 code = entry(item, numbers, growing)
        self.labels.append(item)
        self.slots[place] = Slot(<PyObject *>item, tag, code)
        if len(self.labels) * (2 if self.mask >> 15 else 16) > self.mask:
            self.resize(2 * (<size_t>self.mask + 1))
        return code


cdef inline item_of(list items, Py_ssize_t k, Py_ssize_t size):
    if len(items) != size:
        raise RuntimeError("the list changed while it was read")
    prefetch(PyList_GET_ITEM(items, min(k + BATCH, size - 1)))
    return items[k]


def number(list items, dict numbers, bint growing=True):
    cdef Py_ssize_t size = len(items), first, count, k
    cdef u32 tags[BATCH]
    cdef Met met = None
    result = np.empty(size, np.int32)
    cdef i32 *codes = <i32 *>memory_of(result)
    for first from 0 <= first < size by BATCH:
        count = min(<Py_ssize_t>BATCH, size - first)
        # The dict alone does as well with few labels, or with labels that seldom repeat.
        if not 256 < len(numbers) < size // 4 - 2000:
            for k in range(first, first + count):
                codes[k] = entry(item_of(items, k, size), numbers, growing)
            continue
        if met is None:
            met = Met()
        for k in range(count):
            tags[k] = tag_of(item_of(items, first + k, size))
            prefetch(met.slots + (tags[k] & met.mask))
        for k in range(count):
            prefetch(met.slots[tags[k] & met.mask].label)
            prefetch(<char *>met.slots[tags[k] & met.mask].label + 48)
        for k in range(count):
            codes[first + k] = met.code(item_of(items, first + k, size), tags[k], numbers, growing)
    return result


def pick(labels, const i64[:, :] places, object[:, :] out):
    cdef PyObject **items = <PyObject **>memory_of(labels)
    cdef Py_ssize_t height = places.shape[0], width = places.shape[1], row, k
    # A second cursor runs ahead, to fetch each label's count of references.
    cdef Py_ssize_t next_row = BATCH // max(width, 1), next_k = BATCH % max(width, 1)
    for row in range(height):
        for k in range(width):
            if next_row < height:
                prefetch(items[places[next_row, next_k]])
                next_k += 1
                if next_k == width:
                    next_row, next_k = next_row + 1, 0
            out[row, k] = <object>items[places[row, k]]


def floats(list rows):
    cdef Py_ssize_t height = len(rows), width = len(rows[0]), j, k
    cdef list items
    for row in rows:
        if type(row) is not list or len(<list>row) != width:
            return None
    result = np.empty((height, width))
    cdef double *out = <double *>memory_of(result)
    for j in range(height):
        if len(rows) != height:
            return None
        items = rows[j]
        for k in range(width):
            if len(items) != width:
                return None
            item = items[k]
            if PyFloat_CheckExact(item):
                out[j * width + k] = PyFloat_AS_DOUBLE(item)
            elif PyLong_CheckExact(item):
                out[j * width + k] = PyLong_AsDouble(item)
            else:
                return None
    return result


def integers(list items):
    cdef Py_ssize_t size = len(items), k
    cdef int overflow = 0
    result = np.empty(size, np.int64)
    cdef i64 *out = <i64 *>memory_of(result)
    for k in range(size):
        item = item_of(items, k, size)
        if not PyLong_CheckExact(item):
            return None
        out[k] = PyLong_AsLongLongAndOverflow(item, &overflow)
        if overflow:
            return None
    return result

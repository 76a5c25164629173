"""Reading Python lists."""

import numpy as np

from cpython.dict cimport PyDict_GetItemWithError
from cpython.float cimport PyFloat_AS_DOUBLE, PyFloat_CheckExact
from cpython.list cimport PyList_GET_ITEM
from cpython.long cimport PyLong_AsDouble, PyLong_CheckExact
from cpython.object cimport PyObject

from machine cimport i32, memory_of, prefetch


def number(list items, dict numbers, bint growing=True):
    cdef Py_ssize_t size = len(items), k
    cdef PyObject *found
    result = np.empty(size, np.int32)
    cdef i32[::1] codes = result
    for k in range(size):
        if len(items) != size:
            raise RuntimeError("the list changed while it was read")
        prefetch(PyList_GET_ITEM(items, min(k + 16, size - 1)))
        item = items[k]
        found = PyDict_GetItemWithError(numbers, item)
        if found != NULL:
            codes[k] = <object>found
        elif growing:
            codes[k] = numbers[item] = len(numbers)
        else:
            codes[k] = -1
    return result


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

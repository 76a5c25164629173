"""Cumulative search in constant time, by the guide table of Chen and Asau."""

import numpy as np

from libc.math cimport ceil

from machine cimport BitGenerator, i32, i64, prefetch, source_of

cdef enum:
    BATCH = 1024


cdef class Sampler:
    # guide[b] is the answer at u = b / buckets, complemented if the bucket holds other answers.
    cdef const double[::1] cumulative
    cdef i32[::1] guide
    cdef double buckets

    def __init__(self, cumulative):
        self.cumulative = cumulative
        cdef Py_ssize_t n = self.cumulative.shape[0], buckets = 64, k
        while buckets < min(64 * n, max(2 * n, 1 << 17)):
            buckets *= 2
        self.buckets = buckets
        self.guide = np.zeros(buckets + 1, np.int32)
        cdef i32 *guide = &self.guide[0]
        cdef i32 answer, passed
        with nogil:
            for k in range(n - 1):
                guide[<Py_ssize_t>ceil(self.cumulative[k] * buckets)] += 1
            answer = guide[0]
            for k in range(buckets):
                passed = guide[k + 1]
                guide[k] = answer ^ -<i32>(passed > 0)
                answer += passed
            guide[buckets] = answer

    cdef inline i64 resolve(self, double u, i64 low) noexcept nogil:
        cdef const double *cumulative = &self.cumulative[0]
        cdef i64 high, middle
        low += cumulative[low] <= u
        low += cumulative[low] <= u
        if cumulative[low] <= u:
            high = answer_of(self.guide[<Py_ssize_t>(u * self.buckets) + 1])
            while low < high:
                middle = (low + high) >> 1
                if cumulative[middle] <= u:
                    low = middle + 1
                else:
                    high = middle
        return low

    def draw(self, generator):
        bits = generator.bit_generator
        cdef BitGenerator *source = source_of(bits)
        cdef double uniform
        lock = bits.lock
        lock.acquire()
        uniform = source.next_double(source.state)
        lock.release()
        return self.resolve(uniform, answer_of(self.guide[<Py_ssize_t>(uniform * self.buckets)]))

    def search(self, const double[::1] uniforms, i64[::1] out):
        cdef Py_ssize_t start, k, j, unsure, size = uniforms.shape[0]
        cdef Py_ssize_t pending[BATCH]
        cdef const i32 *guide = &self.guide[0]
        cdef double buckets = self.buckets
        cdef bint distant = self.buckets > 1 << 17
        with nogil:
            # No branch depends on a draw, so the cache misses of a batch overlap.
            for start from 0 <= start < size by BATCH:
                if distant:
                    for k in range(start, min(start + BATCH, size)):
                        prefetch(guide + <Py_ssize_t>(uniforms[k] * buckets))
                unsure = 0
                for k in range(start, min(start + BATCH, size)):
                    out[k] = guide[<Py_ssize_t>(uniforms[k] * buckets)]
                    pending[unsure] = k
                    unsure += out[k] < 0
                if distant:
                    for j in range(unsure):
                        prefetch(&self.cumulative[~out[pending[j]]])
                for j in range(unsure):
                    k = pending[j]
                    out[k] = self.resolve(uniforms[k], ~out[k])


cdef inline i32 answer_of(i32 entry) noexcept nogil:
    return entry ^ (entry >> 31)

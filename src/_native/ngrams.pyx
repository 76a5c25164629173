"""Scoring and generation on a trie of n-grams."""

import numpy as np

from cpython.dict cimport PyDict_GetItemWithError
from cpython.object cimport PyObject
from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.math cimport log

from machine cimport i32, i64

# The layout of NumPy's bitgen_t, which is part of its stable C interface.
cdef struct BitGenerator:
    void *state
    void *next_uint64
    void *next_uint32
    double (*next_double)(void *state) noexcept nogil


cdef class Reader:
    cdef const i32[::1] firsts, tokens, suffixes
    cdef const double[::1] probs, backoffs
    cdef i32 size, contexts, start
    cdef dict numbers
    cdef tuple labels

    def __init__(self, trie, dict numbers, tuple labels):
        self.firsts, self.tokens, self.suffixes, self.probs, self.backoffs = trie
        self.size = self.firsts[1] - 2
        self.contexts = self.backoffs.shape[0]
        self.start = self.settled(self.size + 1)
        self.numbers, self.labels = numbers, labels

    cdef inline i32 settled(self, i32 node) noexcept nogil:
        return node if node < self.contexts else self.suffixes[node]

    cdef inline i32 follow(self, i32 context, i32 token, double *prob) noexcept nogil:
        """The context after `token`, whose probability multiplies `prob`."""
        cdef i32 low, length, half
        while context:
            low = self.firsts[context]
            length = self.firsts[context + 1] - low
            while length > 1:
                half = length >> 1
                low += half * (self.tokens[low + half] <= token)
                length -= half
            if length and self.tokens[low] == token:
                prob[0] *= self.probs[low]
                return self.settled(low)
            prob[0] *= self.backoffs[context]
            context = self.suffixes[context]
        prob[0] *= self.probs[token + 1]
        return self.settled(token + 1)

    cdef inline i32 token_of(self, label) except -1:
        cdef PyObject *found = PyDict_GetItemWithError(self.numbers, label)
        return self.size - 1 if found == NULL else <i32><object>found

    def context(self, labels):
        cdef i32 context = self.start
        cdef double prob = 1
        for label in labels:
            context = self.follow(context, self.token_of(label), &prob)
        return context

    def score_labels(self, labels):
        cdef i32 context = self.start
        cdef double prob = 1, total = 0
        for label in labels:
            context = self.follow(context, self.token_of(label), &prob)
            bank(&prob, &total)
        self.follow(context, self.size - 2, &prob)
        return total + log(prob)

    def score(self, const i32[::1] tokens, const i64[::1] ends, i64 start):
        cdef Py_ssize_t sequence, t
        cdef i32 context
        cdef double prob = 1, total = 0
        with nogil:
            for sequence in range(ends.shape[0]):
                context = self.start
                for t in range(start, ends[sequence]):
                    context = self.follow(context, tokens[t], &prob)
                    bank(&prob, &total)
                self.follow(context, self.size - 2, &prob)
                bank(&prob, &total)
                start = ends[sequence]
        return total + log(prob)

    def row(self, i32 context):
        result = np.empty(self.size)
        cdef double[::1] out = result
        with nogil:
            self.fill(context, 1, &out[0])
        return result

    cdef void fill(self, i32 context, double weight, double *out) noexcept nogil:
        cdef i32 node
        if context == 0:
            for node in range(self.size):
                out[node] = weight * self.probs[node + 1]
            return
        self.fill(self.suffixes[context], weight * self.backoffs[context], out)
        for node in range(self.firsts[context], self.firsts[context + 1]):
            out[self.tokens[node]] = weight * self.probs[node]

    cdef inline i32 draw(self, const double *cumulative, i32 context, double u) noexcept nogil:
        cdef i32 first, last, low, length, half
        cdef double backoff
        while True:
            first, last = self.firsts[context], self.firsts[context + 1]
            low, length = first, last - first
            while length > 1:
                half = length >> 1
                low += half * (cumulative[low + half - 1] <= u)
                length -= half
            low += length > 0 and cumulative[low] <= u
            backoff = self.backoffs[context] if context else 0
            if backoff == 0 or (low < last and u >= cumulative[low] - self.probs[low]):
                low = min(low, last - 1)
                while self.probs[low] == 0:
                    low -= 1
                return self.tokens[low]
            if low > first:
                u = cumulative[self.suffixes[low - 1]] + (u - cumulative[low - 1]) / backoff
            else:
                u /= backoff
            context = self.suffixes[context]

    def generate(self, const double[::1] cumulative, i32 context, Py_ssize_t most, generator):
        bits = generator.bit_generator
        cdef BitGenerator *source = <BitGenerator *>PyCapsule_GetPointer(bits.capsule,
                                                                         "BitGenerator")
        cdef list out = []
        cdef double prob = 1
        cdef i32 token
        with bits.lock:
            while len(out) < most:
                token = self.draw(&cumulative[0], context, source.next_double(source.state))
                if token == self.size - 2:
                    break
                out.append(self.labels[token])
                context = self.follow(context, token, &prob)
                prob = 1
        return out


cdef inline void bank(double *prob, double *total) noexcept nogil:
    """Take a logarithm only when the product grows small."""
    if prob[0] < 1e-100:
        total[0] += log(prob[0])
        prob[0] = 1

"""Scoring and generation on a trie of n-grams.

Scoring goes through a hash table. An n-gram's slot depends on its tokens alone, not on the search
that leads to it, so the slots of a whole sentence are fetched ahead and their misses overlap.
"""

import numpy as np

from cpython.dict cimport PyDict_GetItemWithError
from cpython.list cimport PyList_GET_ITEM
from cpython.object cimport Py_EQ, PyObject, PyObject_RichCompareBool
from cython cimport boundscheck
from libc.math cimport log

from machine cimport BitGenerator, i32, multiply_high, prefetch, source_of, u64

# An n-gram of two tokens or more, and the context after it. A free slot has parent 0.
cdef struct Slot:
    i32 parent, token, onward, shorter
    double prob, backoff

cdef struct Word:
    Py_hash_t digest
    PyObject *label
    i32 token

cdef enum:
    AHEAD = 48


cdef inline u64 mixed(u64 digest, i32 token) noexcept nogil:
    digest = (digest + token + 1) * 0x9E3779B97F4A7C15ULL
    return (digest ^ (digest >> 29)) * 0xBF58476D1CE4E5B9ULL


@boundscheck(True)
cdef inline object item(list labels, Py_ssize_t place):
    """Checked, since a label's own methods could shorten the list."""
    return labels[place]


cdef class Reader:
    cdef const i32[::1] firsts, tokens, suffixes
    cdef const double[::1] probs, backoffs
    cdef i32 size, contexts, n
    cdef dict numbers
    cdef tuple labels

    def __init__(self, trie, i32 n, dict numbers, tuple labels):
        self.firsts, self.tokens, self.suffixes, self.probs, self.backoffs = trie
        self.size = self.firsts[1] - 2
        self.contexts = self.backoffs.shape[0]
        self.n, self.numbers, self.labels = n, numbers, labels

    cdef inline i32 settled(self, i32 node) noexcept nogil:
        return node if node < self.contexts else self.suffixes[node]

    cdef inline i32 token_of(self, label) except -1:
        cdef PyObject *found = PyDict_GetItemWithError(self.numbers, label)
        return self.size - 1 if found == NULL else <i32><object>found

    def context(self, labels):
        cdef i32 context = self.settled(self.size + 1), token, node, length, half
        for label in labels:
            token = self.token_of(label)
            while context:
                node = self.firsts[context]
                length = self.firsts[context + 1] - node
                while length > 1:
                    half = length >> 1
                    node += half * (self.tokens[node + half] <= token)
                    length -= half
                if length and self.tokens[node] == token:
                    break
                context = self.suffixes[context]
            context = self.settled(node if context else token + 1)
        return context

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
        """The node of the longest n-gram that the drawn token completes."""
        cdef i32 first, last, node, length, half, shorter
        cdef double backoff
        while True:
            first, last = self.firsts[context], self.firsts[context + 1]
            backoff, shorter = self.backoffs[context] if context else 0, self.suffixes[context]
            node, length = first, last - first
            prefetch(&self.firsts[shorter])
            prefetch(&self.probs[0] + first)
            prefetch(&self.tokens[0] + first)
            prefetch(&self.suffixes[0] + first)
            while length > 1:
                half = length >> 1
                prefetch(cumulative + node + (half >> 1))
                prefetch(cumulative + node + half + (half >> 1))
                node += half * (cumulative[node + half - 1] <= u)
                length -= half
            node += length > 0 and cumulative[node] <= u
            if backoff == 0 or (node < last and u >= cumulative[node] - self.probs[node]):
                node = min(node, last - 1)
                while self.probs[node] == 0:
                    node -= 1
                return node
            if node > first:
                u = cumulative[self.suffixes[node - 1]] + (u - cumulative[node - 1]) / backoff
            else:
                u /= backoff
            context = shorter

    def generate(self, const double[::1] cumulative, i32 context, Py_ssize_t most, generator):
        bits = generator.bit_generator
        cdef BitGenerator *source = source_of(bits)
        cdef list out = []
        cdef i32 node
        with bits.lock:
            while len(out) < most:
                node = self.draw(&cumulative[0], context, source.next_double(source.state))
                context = self.settled(node)
                prefetch(&self.firsts[context])
                prefetch(&self.backoffs[context])
                prefetch(&self.suffixes[context])
                if self.tokens[node] == self.size - 2:
                    break
                out.append(self.labels[self.tokens[node]])
        return out


cdef class Scorer:
    cdef Reader model
    cdef double[::1] memory, vocabulary
    cdef Slot *slots
    cdef Word *words
    cdef u64 capacity, room

    def __init__(self, Reader model):
        cdef i32 parent, node, count = model.tokens.shape[0]
        cdef u64[::1] digests = np.zeros(count, np.uint64)
        cdef Slot *slot
        cdef Word *word
        self.model = model
        self.capacity = 7 * <u64>(count - model.size) // 4
        # The spare slots at the end let a probe run on without wrapping round.
        self.memory = np.zeros((self.capacity + count + 1) * (sizeof(Slot) // 8))
        self.slots = <Slot *>&self.memory[0]
        self.room = 3 * <u64>model.size
        self.vocabulary = np.zeros((self.room + model.size + 2) * 3)
        self.words = <Word *>&self.vocabulary[0]
        for label, node in model.numbers.items():
            word = self.word_home(hash(label))
            while word.label != NULL:
                word += 1
            word[0] = Word(hash(label), <PyObject *>label, node)
        with nogil:
            for parent in range(model.contexts):
                for node in range(model.firsts[parent], model.firsts[parent + 1]):
                    digests[node] = mixed(digests[parent], model.tokens[node])
            for parent in range(1, model.contexts):
                for node in range(model.firsts[parent], model.firsts[parent + 1]):
                    prefetch(self.home(digests[min(node + 16, count - 1)]))
                    slot = self.home(digests[node])
                    while slot.parent:
                        slot += 1
                    slot[0] = self.described(node)
                    slot.parent = parent

    cdef inline Slot *home(self, u64 digest) noexcept nogil:
        return self.slots + multiply_high(digest, self.capacity)

    cdef inline Word *word_home(self, Py_hash_t digest) noexcept nogil:
        return self.words + multiply_high(<u64>digest * 0x9E3779B97F4A7C15ULL, self.room)

    cdef int look_up(self, list labels, Py_ssize_t first, Py_ssize_t count, i32 *tokens) except -1:
        """What the model's dict would give, in stages whose cache misses overlap."""
        cdef Py_hash_t digests[AHEAD]
        cdef Word *word
        cdef Py_ssize_t t
        for t in range(first, min(first + count, len(labels))):
            prefetch(PyList_GET_ITEM(labels, t))
        for t in range(count):
            digests[t] = hash(item(labels, first + t))
            prefetch(self.word_home(digests[t]))
        for t in range(count):
            prefetch(self.word_home(digests[t]).label)
            prefetch(<char *>self.word_home(digests[t]).label + 48)
        for t in range(count):
            word = self.word_home(digests[t])
            while word.label != NULL and not (
                    word.digest == digests[t]
                    and PyObject_RichCompareBool(<object>word.label,
                                                 item(labels, first + t), Py_EQ)):
                word += 1
            tokens[t] = self.model.size - 1 if word.label == NULL else word.token
        return 0

    cdef inline Slot described(self, i32 node) noexcept nogil:
        cdef i32 onward = self.model.settled(node)
        return Slot(0, self.model.tokens[node], onward, self.model.suffixes[onward],
                    self.model.probs[node], self.model.backoffs[onward])

    def score(self, list labels):
        cdef Py_ssize_t n = self.model.n, size = len(labels), first, t, k, count
        cdef Py_ssize_t depth = min(1, n - 1)
        cdef u64 few[8 * (AHEAD + 1)]
        cdef u64[::1] many = np.empty(n * (AHEAD + 1), np.uint64) if n > 8 else None
        # Row t + 1 holds the digests of the 1 to n tokens that end at t.
        cdef u64 *digests = &many[0] if n > 8 else &few[0]
        cdef i32 tokens[AHEAD]
        cdef Slot now = self.described(self.model.size + 1)
        cdef Slot *slot
        cdef double prob = 1, total = 0
        for k in range(n):
            digests[k] = mixed(0, self.model.size)
        for first from 0 <= first <= size by AHEAD:
            count = min(<Py_ssize_t>AHEAD, size + 1 - first)
            tokens[count - 1] = self.model.size - 2
            self.look_up(labels, first, min(count, size - first), tokens)
            for t in range(count):
                prefetch(&self.model.probs[tokens[t] + 1])
                digests[(t + 1) * n] = mixed(0, tokens[t])
                for k in range(1, n):
                    digests[(t + 1) * n + k] = mixed(digests[t * n + k - 1], tokens[t])
                    slot = self.home(digests[(t + 1) * n + k])
                    prefetch(slot)
                    prefetch(slot + 2)
                    prefetch(slot + 4)
            for t in range(count):
                while depth:
                    slot = self.home(digests[(t + 1) * n + depth])
                    while slot.parent and (slot.parent != now.onward or slot.token != tokens[t]):
                        slot += 1
                    if slot.parent:
                        now = slot[0]
                        break
                    prob *= now.backoff
                    now = self.described(now.shorter)
                    depth -= 1
                else:
                    now = self.described(tokens[t] + 1)
                prob *= now.prob
                depth = min(depth + 1, n - 1)
                if prob < 1e-100:
                    total, prob = total + log(prob), 1
            for k in range(n):
                digests[k] = digests[count * n + k]
        return total + log(prob)

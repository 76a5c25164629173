"""Scoring and generation on a trie of n-grams.

Scoring goes through a hash table. An n-gram's slot depends on its tokens alone, not on the search
that leads to it, so the slots of a whole sentence are fetched ahead and their misses overlap.
Slots come in buckets of eight, and one word holds a byte of each one's digest. Those words are few
enough for the cache, and show most absent n-grams to be so.
"""

import numpy as np

from cpython.dict cimport PyDict_GetItemWithError
from cpython.list cimport PyList_GET_ITEM, PyList_GetItemRef
from cpython.object cimport Py_EQ, PyObject, PyObject_RichCompareBool
from libc.math cimport log

from machine cimport BitGenerator, find, i32, lowest_bit, multiply_high, prefetch, source_of, u64

# An n-gram of two tokens or more, and the context after it.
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


cdef inline u64 matches(u64 tags, u64 digest) noexcept nogil:
    """The top bit of each byte that may be the digest's tag."""
    cdef u64 gaps = tags ^ (digest & 0x7F | 0x80) * 0x0101010101010101ULL
    return (gaps - 0x0101010101010101ULL) & ~gaps & 0x8080808080808080ULL


cdef class Reader:
    cdef const i32[::1] firsts, tokens, suffixes
    cdef const double[::1] probs, backoffs
    cdef i32 size, contexts, n
    cdef dict numbers
    cdef tuple labels
    cdef object plain

    def __init__(self, trie, i32 n, dict numbers, tuple labels, plain):
        self.firsts, self.tokens, self.suffixes, self.probs, self.backoffs = trie
        self.size = self.firsts[1] - 2
        self.contexts = self.backoffs.shape[0]
        self.n, self.numbers, self.labels, self.plain = n, numbers, labels, plain

    cdef inline i32 settled(self, i32 node) noexcept nogil:
        return node if node < self.contexts else self.suffixes[node]

    cdef inline i32 token_of(self, label) except -1:
        cdef PyObject *found = PyDict_GetItemWithError(self.numbers, label)
        return self.size - 1 if found == NULL else <i32><object>found

    cdef list plainly(self, list labels):
        cdef Py_ssize_t t
        for t in range(min(len(labels), <Py_ssize_t>AHEAD)):
            prefetch(PyList_GET_ITEM(labels, t))
        for label in labels:
            if type(label) is not str and type(label) is not int and type(label) is not tuple:
                return list(map(self.plain, labels))
        return labels

    def context(self, list labels):
        cdef i32 context = self.settled(self.size + 1), token, node
        for label in self.plainly(labels):
            token = self.token_of(label)
            while context:
                node = find(&self.tokens[0], self.firsts[context], self.firsts[context + 1], token)
                if node >= 0:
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
    cdef u64[::1] tags
    cdef Slot *slots
    cdef Slot *singles  # the root and the single tokens, by node
    cdef Word *words
    cdef u64 capacity, room

    def __init__(self, Reader model):
        cdef i32 parent, node, count = model.tokens.shape[0]
        cdef u64[::1] digests = np.zeros(count, np.uint64)
        cdef u64 bucket, place
        cdef Word *word
        self.model = model
        self.capacity = <u64>(count - model.size) // 5 + 1
        self.tags = np.zeros(self.capacity, np.uint64)
        self.memory = np.empty((8 * self.capacity + model.size + 4) * (sizeof(Slot) // 8))
        self.slots = <Slot *>(&self.memory[0] + -<size_t>&self.memory[0] % 64 // 8)
        self.singles = self.slots + 8 * self.capacity
        self.room = 3 * <u64>model.size
        self.vocabulary = np.zeros((self.room + model.size + 2) * 3)
        self.words = <Word *>&self.vocabulary[0]
        for label, node in model.numbers.items():
            word = self.word_home(hash(label))
            while word.label != NULL:
                word += 1
            word[0] = Word(hash(label), <PyObject *>label, node)
        with nogil:
            for node in range(model.size + 2):
                self.singles[node] = self.described(node)
            for parent in range(model.contexts):
                for node in range(model.firsts[parent], model.firsts[parent + 1]):
                    digests[node] = mixed(digests[parent], model.tokens[node])
            for parent in range(1, model.contexts):
                for node in range(model.firsts[parent], model.firsts[parent + 1]):
                    prefetch(&self.tags[self.home(digests[min(node + 16, count - 1)])])
                    bucket = self.home(digests[node])
                    while self.tags[bucket] >> 63:
                        bucket = self.after(bucket)
                    place = lowest_bit(~self.tags[bucket] & 0x8080808080808080ULL) // 8
                    self.tags[bucket] |= (digests[node] & 0x7F | 0x80) << 8 * place
                    self.slots[8 * bucket + place] = self.described(node)
                    self.slots[8 * bucket + place].parent = parent

    cdef inline u64 home(self, u64 digest) noexcept nogil:
        return multiply_high(digest, self.capacity)

    cdef inline u64 after(self, u64 bucket) noexcept nogil:
        return bucket + 1 if bucket + 1 < self.capacity else 0

    cdef inline Slot *slot_of(self, u64 digest, i32 parent, i32 token) noexcept nogil:
        cdef u64 bucket = self.home(digest), marks
        cdef Slot *slot
        while True:
            marks = matches(self.tags[bucket], digest)
            while marks:
                slot = self.slots + 8 * bucket + lowest_bit(marks) // 8
                if slot.parent == parent and slot.token == token:
                    return slot
                marks &= marks - 1
            if not self.tags[bucket] >> 63:
                return NULL
            bucket = self.after(bucket)

    cdef inline Word *word_home(self, Py_hash_t digest) noexcept nogil:
        return self.words + multiply_high(<u64>digest * 0x9E3779B97F4A7C15ULL, self.room)

    cdef int look_up(self, list labels, Py_ssize_t first, Py_ssize_t count, i32 *tokens) except -1:
        """What the model's dict would give, in stages whose cache misses overlap.

        Places are checked, since a label's own methods could shorten the list.
        """
        cdef Py_hash_t digests[AHEAD]
        cdef Word *word
        cdef Py_ssize_t t
        for t in range(count):
            digests[t] = hash(PyList_GetItemRef(labels, first + t))
            prefetch(self.word_home(digests[t]))
        for t in range(count):
            prefetch(self.word_home(digests[t]).label)
            prefetch(<char *>self.word_home(digests[t]).label + 48)
        for t in range(count):
            word = self.word_home(digests[t])
            while word.label != NULL and not (
                    word.digest == digests[t]
                    and PyObject_RichCompareBool(<object>word.label,
                                                 PyList_GetItemRef(labels, first + t), Py_EQ)):
                word += 1
            tokens[t] = self.model.size - 1 if word.label == NULL else word.token
        return 0

    cdef inline Slot described(self, i32 node) noexcept nogil:
        cdef i32 onward = self.model.settled(node)
        return Slot(0, self.model.tokens[node], onward, self.model.suffixes[onward],
                    self.model.probs[node], self.model.backoffs[onward])

    def score(self, list labels):
        labels = self.model.plainly(labels)
        cdef Py_ssize_t n = self.model.n, size = len(labels), first, t, k, count
        cdef Py_ssize_t depth = min(1, n - 1)
        cdef u64 few[8 * (AHEAD + 1)]
        cdef u64[::1] many = np.empty(n * (AHEAD + 1), np.uint64) if n > 8 else None
        # Row t + 1 holds the digests of the 1 to n tokens that end at t.
        cdef u64 *digests = &many[0] if n > 8 else &few[0]
        cdef i32 tokens[AHEAD]
        cdef Slot now = self.singles[self.model.size + 1]
        cdef Slot *slot
        cdef u64 bucket, marks
        cdef double chance, prob = 1, total = 0
        for k in range(n):
            digests[k] = mixed(0, self.model.size)
        for first from 0 <= first <= size by AHEAD:
            count = min(<Py_ssize_t>AHEAD, size + 1 - first)
            tokens[count - 1] = self.model.size - 2
            self.look_up(labels, first, min(count, size - first), tokens)
            for t in range(count):
                prefetch(self.singles + tokens[t] + 1)
                digests[(t + 1) * n] = mixed(0, tokens[t])
                for k in range(1, n):
                    digests[(t + 1) * n + k] = mixed(digests[t * n + k - 1], tokens[t])
                    prefetch(&self.tags[self.home(digests[(t + 1) * n + k])])
            for t in range(count):
                for k in range((t + 1) * n + 1, (t + 2) * n):
                    bucket = self.home(digests[k])
                    marks = matches(self.tags[bucket], digests[k])
                    prefetch(self.slots + (8 * bucket + lowest_bit(marks) // 8) * (marks != 0))
            for t in range(count):
                chance = 1
                while depth:
                    slot = self.slot_of(digests[(t + 1) * n + depth], now.onward, tokens[t])
                    if slot != NULL:
                        now = slot[0]
                        break
                    chance *= now.backoff
                    depth -= 1
                    if depth == 1:
                        now = self.singles[now.shorter]
                    elif depth:
                        now = self.described(now.shorter)
                else:
                    now = self.singles[tokens[t] + 1]
                chance *= now.prob
                depth = min(depth + 1, n - 1)
                if prob * chance < 1e-290:
                    total, prob = total + log(prob), 1
                prob *= chance
            for k in range(n):
                digests[k] = digests[count * n + k]
        return total + log(prob)

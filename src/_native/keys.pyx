"""The distinct items of an array, by hashing their bytes."""

import numpy as np

from libc.string cimport memcmp, memcpy

from machine cimport i32, i64, memory_of, poll, prefetch, u8, u64

cdef enum:
    # Items that go through each stage together, so that their cache misses overlap.
    BATCH = 32

cdef struct Slot:
    u64 tag
    i32 number  # from 1, and 0 in an empty slot


cdef inline u64 tag_of(const u8 *item, size_t width) noexcept nogil:
    """Each step can be undone, so items of up to 8 bytes have different tags."""
    cdef u64 tag = 0, word
    cdef size_t k, j
    for k from 0 <= k < width by 8:
        word = 0
        if k + 8 <= width:
            memcpy(&word, item + k, 8)
        else:
            for j in range(k, width):
                word = word << 8 | item[j]
        tag = (tag ^ word) * 0x9E3779B97F4A7C15ULL
        tag ^= tag >> 32
    return tag * 0x9E3779B97F4A7C15ULL


cdef void move(const Slot *old, Slot *slots, int bits) noexcept nogil:
    """Put the slots of a table into one of twice its size."""
    cdef size_t k, place, mask = (<size_t>1 << bits) - 1
    for k in range((mask + 1) // 2):
        if old[k].number:
            place = old[k].tag >> (64 - bits)
            while slots[place].number:
                place = (place + 1) & mask
            slots[place] = old[k]


def distinct(values):
    flat = values.view(np.uint8)
    result, firsts = np.empty(len(values), np.int32), np.zeros(len(values) + 1, np.int64)
    cdef const u8 *items = <u8 *>memory_of(flat)
    cdef i32 *codes = <i32 *>memory_of(result)
    cdef i64 *places = <i64 *>memory_of(firsts)
    cdef size_t width = values.itemsize, size = len(values), done = 0, found = 0
    cdef size_t count, k, place, mask, room
    cdef int bits = 10
    cdef u64 tags[BATCH]
    cdef double since = 0
    cdef Slot *slots = NULL
    cdef Slot *slot
    memory = None
    while done < size:
        bits += 1
        mask = (<size_t>1 << bits) - 1
        larger = np.zeros(2 * (mask + 1), np.uint64)
        if slots != NULL:
            move(slots, <Slot *>memory_of(larger), bits)
        memory = larger
        slots = <Slot *>memory_of(memory)
        # A small table is kept emptier, since there a wrong guess of a branch costs the most.
        room = mask // (2 if bits > 15 else 16)
        with nogil:
            while done < size and found < room:
                count = min(<size_t>BATCH, size - done)
                for k in range(count):
                    tags[k] = tag_of(items + (done + k) * width, width)
                    prefetch(slots + (tags[k] >> (64 - bits)))
                for k in range(count if width > 8 else 0):
                    prefetch(items + places[slots[tags[k] >> (64 - bits)].number] * width)
                for k in range(count):
                    place = tags[k] >> (64 - bits)
                    slot = slots + place
                    while slot.number and (slot.tag != tags[k] or width > 8 and memcmp(
                            items + places[slot.number] * width, items + done * width, width)):
                        place = (place + 1) & mask
                        slot = slots + place
                    if not slot.number:
                        found += 1
                        places[found], slot[0] = done, Slot(tags[k], found)
                    codes[done] = slot.number - 1
                    done += 1
                poll(&since, BATCH * width)
    return values[firsts[1:found + 1]], result

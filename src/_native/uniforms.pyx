"""Any stretch of NumPy's PCG64 stream (O'Neill's XSL RR 128/64), without a call per number."""

from cython cimport view

from machine cimport add_product, i64, u64

cdef struct Wide:
    u64 high
    u64 low

# The generator's step, and so any number of steps, is state -> scale * state + shift mod 2^128.
cdef struct Leap:
    Wide scale
    Wide shift

cdef Wide MULTIPLIER = Wide(2549297995355413924ULL, 4865540595714422341ULL)


cdef Wide split(object number):
    return Wide((number >> 64) & 0xFFFFFFFFFFFFFFFF, number & 0xFFFFFFFFFFFFFFFF)


cdef inline Wide multiply_add(Wide a, Wide b, Wide c) noexcept nogil:
    cdef u64 high = add_product(c.high, &c.low, a.low, b.low)
    return Wide(high + a.high * b.low + a.low * b.high, c.low)


cdef inline Wide land(Leap leap, Wide state) noexcept nogil:
    return multiply_add(state, leap.scale, leap.shift)


cdef inline Leap compose(Leap first, Leap second) noexcept nogil:
    return Leap(multiply_add(first.scale, second.scale, Wide(0, 0)), land(second, first.shift))


cdef Leap repeat(Leap step, Wide times) noexcept nogil:
    cdef Leap total = Leap(Wide(0, 1), Wide(0, 0))
    while times.high or times.low:
        if times.low & 1:
            total = compose(total, step)
        step = compose(step, step)
        times = Wide(times.high >> 1, (times.low >> 1) | (times.high << 63))
    return total


cdef inline double uniform(Wide state) noexcept nogil:
    cdef u64 folded = state.high ^ state.low
    cdef unsigned int turn = state.high >> 58
    folded = (folded >> turn) | (folded << (-turn & 63))
    return <i64>(folded >> 11) * (1.0 / 9007199254740992.0)


def fill(state, position, stride, double[:, ::view.contiguous] out):
    cdef Leap step = Leap(MULTIPLIER, split(state["state"]["inc"]))
    cdef Leap two_steps = compose(step, step)
    cdef Leap next_row = repeat(step, split(stride))
    cdef Wide first = land(repeat(step, split(position + 1)), split(state["state"]["state"]))
    cdef Wide even, odd
    cdef Py_ssize_t row, k, width = out.shape[1]
    cdef double *cells
    with nogil:
        for row in range(out.shape[0]):
            # Two interleaved streams hide the latency of the multiplication.
            cells = &out[row, 0]
            even = first
            odd = land(step, first)
            for k in range(0, width - 1, 2):
                cells[k] = uniform(even)
                cells[k + 1] = uniform(odd)
                even = land(two_steps, even)
                odd = land(two_steps, odd)
            if width & 1:
                cells[width - 1] = uniform(even)
            first = land(next_row, first)

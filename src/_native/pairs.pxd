# An entry of one vector, or of two whose entries alternate.

cdef struct Pair:
    double first, second

ctypedef fused entry:
    double
    Pair


cdef inline entry scaled(entry value, double factor) noexcept nogil:
    if entry is double:
        return value * factor
    else:
        return Pair(value.first * factor, value.second * factor)


cdef inline entry added(entry value, entry other) noexcept nogil:
    if entry is double:
        return value + other
    else:
        return Pair(value.first + other.first, value.second + other.second)

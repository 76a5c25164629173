# Numbers that are not negative, as float64 or with a 64-bit exponent, behind one set of operations.

from libc.string cimport memcpy

from machine cimport i64, u64

cdef extern from "math.h" nogil:
    double frexp(double value, int *exponent)

# The value is mantissa * 2^(exponent - bias()), so that zeroed memory holds zeros. A `tight`
# mantissa lies in [0.5, 1); sums of products of tight numbers stay near enough to that range.
cdef struct Wide:
    double mantissa
    i64 exponent

ctypedef fused number:
    double
    Wide


cdef inline i64 bias() noexcept nogil:
    return 1LL << 50


cdef inline double halved(i64 times) noexcept nogil:
    """2^-times, or a negligible number where that is very small."""
    cdef u64 bits = <u64>(1023 - (times if times < 200 else 200)) << 52
    cdef double value
    memcpy(&value, &bits, 8)
    return value


cdef inline Wide widened(double mantissa, i64 exponent) noexcept nogil:
    cdef int shift
    cdef Wide out
    cdef u64 bits
    memcpy(&bits, &mantissa, 8)
    shift = (bits >> 52 & 2047) - 1022
    if -1022 < shift < 1025:
        bits -= <u64>shift << 52
        memcpy(&out.mantissa, &bits, 8)
    else:
        out.mantissa = frexp(mantissa, &shift) if mantissa != 0 else 0
    out.exponent = exponent + shift if mantissa != 0 else 0
    return out


cdef inline void assign(number *target, double value) noexcept nogil:
    if number is double:
        target[0] = value
    else:
        target[0] = widened(value, bias())


cdef inline bint is_zero(number a) noexcept nogil:
    if number is double:
        return a == 0
    else:
        return a.mantissa == 0


cdef inline number tight(number a) noexcept nogil:
    if number is double:
        return a
    else:
        return widened(a.mantissa, a.exponent)


cdef inline number plus(number a, number b) noexcept nogil:
    cdef Wide out
    if number is double:
        return a + b
    else:
        out.exponent = a.exponent if a.exponent > b.exponent else b.exponent
        out.mantissa = (a.mantissa * halved(out.exponent - a.exponent)
                        + b.mantissa * halved(out.exponent - b.exponent))
        return out


cdef inline number times(number a, number b) noexcept nogil:
    cdef Wide out
    if number is double:
        return a * b
    else:
        out.mantissa = a.mantissa * b.mantissa
        out.exponent = a.exponent + b.exponent - bias()
        return out


cdef inline number over(number a, number b) noexcept nogil:
    """A tight quotient."""
    if number is double:
        return a / b
    else:
        return widened(a.mantissa / b.mantissa, a.exponent - b.exponent + bias())

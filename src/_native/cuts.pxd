# Top-k, top-p and min-p by selection: each pass weighs what lies above a pivot, and none sorts.

from libc.math cimport INFINITY, ceil
from libc.string cimport memmove

from machine cimport i32, i64, vectorised
from weighing cimport BLOCK, Tally, add_blocks, real, weigh

cdef struct Rule:
    double temperature, top_p, min_p
    Py_ssize_t top_k


cdef inline vectorised gather(real *z, Py_ssize_t n, real low, real high, i32 *places,
                              Py_ssize_t *count) noexcept nogil:
    """The places of what lies from `low` to `high`, which is expected to be little."""
    cdef Py_ssize_t start = 0, j, size = 0
    cdef i32 hits
    while start < n:
        hits = 1
        if start + 32 <= n:
            hits = 0
            for j in range(32):
                hits += (z[start + j] >= low) & (z[start + j] <= high)
        if hits:
            for j in range(start, min(start + 32, n)):
                places[size] = j
                size += (z[j] >= low) & (z[j] <= high)
        start += 32
    count[0] = size


cdef inline vectorised drop_below(real *z, Py_ssize_t n, real cut, real *weights) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(n):
        weights[j] = weights[j] if z[j] >= cut else <real>0.0


cdef inline real find_cut(real *z, real *weights, Py_ssize_t n, double goal, real *spare,
                          i32 *places, Py_ssize_t *surplus) noexcept nogil:
    """The value at which the largest entries first weigh `goal`, and how many entries of that
    value are not needed. Without weights, each weighs 1. `spare` has room for 2 n."""
    cdef real low = -INFINITY, high = INFINITY, cut = -INFINITY
    cdef real picks[3]
    cdef Py_ssize_t found[3]
    cdef Py_ssize_t inside, k, room = n
    cdef i64 j = 0, mask = 0x7FFFFFFF
    cdef double each
    cdef Tally tally
    weigh(z, <real *>NULL, n, low, high, &tally)
    inside = tally.more
    surplus[0] = 0
    while inside:
        while mask >> 1 >= n:
            mask >>= 1
        for k in range(3):
            # A scan would find only the ends of a sorted row. This visits all places, scrambled.
            while True:
                j = (j * 0x1E3779B5 + 0x2545F491) & mask
                if j < n and low < z[j] < high:
                    break
            picks[k], found[k] = z[j], j
        k = (1 if (picks[0] < picks[1]) == (picks[1] < picks[2])
             else 0 if (picks[1] < picks[0]) == (picks[0] < picks[2]) else 2)
        weigh(z, weights, n, picks[k], high, &tally)
        each = 1 if weights == NULL else weights[found[k]]
        if tally.more and tally.above >= goal:
            low, inside = picks[k], tally.more
        elif each > 0 and tally.above + each * tally.level >= goal:
            surplus[0] = tally.level - max(<Py_ssize_t>ceil((goal - tally.above) / each), 1)
            return picks[k]
        else:
            goal -= tally.above + each * tally.level
            cut = high = picks[k]
            inside -= tally.more + tally.level
        # Passes are cheapest over a row of middling length, which is long and yet in cache.
        if inside * (64 if 2048 < n < 1 << 17 else 4) < n:
            gather(z, n, low, high, places, &n)
            for k in range(n):
                spare[k] = z[places[k]]
            for k in range(n if weights != NULL else 0):
                spare[room + k] = weights[places[k]]
            z, weights = spare, spare + room if weights != NULL else NULL
    return cut


cdef inline void keep_top(real *z, real *weights, Py_ssize_t n, bint counting, double goal,
                          real *spare, i32 *places, real *keys) noexcept nogil:
    """Zero all but the largest entries whose count or weight reaches `goal`; ties go by place.

    Unless `keys` is NULL, the ties that are dropped become -inf in it.
    """
    cdef Py_ssize_t surplus, j = n - 1
    cdef real cut = find_cut(z, <real *>NULL if counting else weights, n, goal, spare, places,
                             &surplus)
    drop_below(z, n, cut, weights)
    while surplus > 0:
        if z[j] == cut:
            weights[j] = 0
            surplus -= 1
            if keys != NULL:
                keys[j] = -INFINITY
        j -= 1


cdef inline void cut_row(real *z, real *weights, Py_ssize_t n, Rule rule, real *keys, real *spare,
                         i32 *places, double *running) noexcept nogil:
    """Truncate weights whose largest is 1, and whose order is that of z. `keys` has room for n."""
    if rule.top_k < n:
        # Selection by weight needs equal keys to weigh the same, so dropped ties get another key.
        z = <real *>memmove(keys, z, n * sizeof(real))
        keep_top(z, weights, n, True, rule.top_k, spare, places, z)
    if rule.top_p < 1:
        add_blocks(weights, n, 0.0, running)
        keep_top(z, weights, n, False, rule.top_p * running[(n - 1) // BLOCK], spare, places,
                 <real *>NULL)
    if rule.min_p > 0:
        drop_below(weights, n, <real>rule.min_p, weights)


cdef inline bint is_uncut(Rule rule, Py_ssize_t n) noexcept nogil:
    return rule.top_k == n and rule.top_p == 1 and not rule.min_p

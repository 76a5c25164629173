"""Guesses at what each method will cost, and the budgets for elimination."""

from itertools import combinations

import numpy as np

from markovcore._algorithms.classes import ball
from markovcore._algorithms.solver import elimination
from markovcore._algorithms.solver.elimination import SMALL, Budget, Layout
from markovcore._core.limits import physical_memory
from markovcore._core.sparse import Sparse
from markovcore._kernels.arrays import Floats

# Iteration crosses a narrow stretch that is shorter than this well enough.
_STRETCH = 24


def usual_budget(rates: Sparse) -> Budget:
    """Seconds of elimination, or what aggregation would cost on this many entries."""
    return Budget(max(3e10, 5e3 * rates.size), min(max(2**27, 16 * rates.size), _most_cells()), 14)


def usual_layout(rates: Sparse) -> Layout | None:
    """An elimination within the usual budget, if one is found."""
    budget = usual_budget(rates)
    # Even to find that no order will do takes seconds.
    if rates.n**3 > 30 * budget.flops and _random_front(rates) ** 3 > 3 * budget.flops:
        return None
    return elimination.layout(rates, budget)


def last_layout(rates: Sparse) -> Layout | None:
    """An elimination within the last budget, if one is found."""
    return elimination.layout(rates, last_budget())


def _random_front(rates: Sparse) -> float:
    """A low guess at the front that a part like a random graph would end in, or 0 if none shows.

    Within N such states, two balls of m meet in some m^2 / N states, of which few are linked.
    On a lattice or a tree they meet in one piece, if at all. Where some rows are long, as items'
    are among users', the front may hold only those, so the others are judged without them.
    """
    most, mean = int(10 * rates.n**0.5), rates.size / rates.n
    if ball(rates, rates.n // 2, 9, most).size <= most:
        return 0
    if rates.longest() > 2 * mean + 8:
        return _random_front(rates.submatrix(np.flatnonzero(rates.lengths() <= mean + 8)))
    balls = [ball(rates, k * rates.n // 9, 9, most).states for k in range(1, 9)]
    sizes = []
    for first, second in combinations([states for states in balls if len(states) > most], 2):
        shared = np.intersect1d(first, second, assume_unique=True).astype(np.int64)
        if len(shared) > 20 and len(shared) - rates.among(shared)[0].size > 20:
            sizes.append(len(first) * len(second) / len(shared))
    share = max(0.5 - 1.3 / mean, 0)
    return share * min(*sizes, rates.n) if len(sizes) > 2 else 0


def last_budget() -> Budget:
    """Minutes of elimination."""
    return Budget(2e12, _most_cells(), 2000)


def _most_cells() -> int:
    return min(2**30, physical_memory() // 40)


def is_crowded(rates: Sparse) -> bool:
    """Whether elimination as one array costs less than iteration would if mixing were slow."""
    return rates.n**2 < 8 * rates.size and rates.n**3 <= 10_000 * rates.size


def fills_in(rates: Sparse) -> bool:
    """Whether elimination looks dearer than iteration.

    It is cheap on a line or a plane, so the test is whether a ball grows faster than a disc.
    """
    n = rates.n
    if n <= SMALL or n**3 <= 3000 * rates.size or _is_like_a_tree(rates):
        return False
    enough = min(4000, n // 2)
    return any(
        ball(rates, centre, int(1.3 * enough ** (1 / 3)), enough).size > enough
        # Halfway through a lattice's states lies an edge, if its side is even.
        for centre in (n // 2, int(0.618034 * n), int(rates.lengths().argmax()))
    )


def rival_steps(rates: Sparse) -> int:
    """The steps on an array that cost less than its elimination; 0 if too few to try."""
    is_array = rates.is_full or is_crowded(rates)
    return min(rates.n // 20, 200) if is_array and rates.n >= 250 else 0


def is_worth_halving(rates: Sparse, columns: int) -> bool:
    """Whether the BLAS solves a full problem for all columns sooner than a series for each."""
    return rates.is_full and 400 < rates.n < min(300 * columns, 4500)


def is_small_world(rates: Sparse) -> bool:
    """Whether a few steps lead to more states than they would on a lattice."""
    enough = min(4000, rates.n // 2)
    return ball(rates, rates.n // 2, 9, enough).size > enough


def patience(rates: Sparse, stride: int = 1) -> int:
    """Iterations in which BiCGSTAB must gain, where each product goes `stride` steps."""
    return int(40 + (1 if is_small_world(rates) else 3) * rates.n ** (1 / 3) / stride)


def is_worth_thinning(rates: Sparse) -> bool:
    """Whether there are thin parts, or a fringe of short rows, in which slow modes hide.

    Thinning costs some 50 steps. Where links run one way it gains less, so they must be few.
    """
    fringe = int(np.count_nonzero(rates.lengths() <= 2)) / rates.n
    if fringe > 0.5 and rates.size < 6 * rates.n:
        return True
    return has_thin_parts(rates) or (fringe > 0.25 and runs_both_ways(rates))


def has_thin_parts(rates: Sparse) -> bool:
    """Whether this is like a tree, or a sample of its short rows finds a long narrow stretch."""
    if rates.size <= rates.n or _is_like_a_tree(rates):
        return True
    lengths = rates.lengths()
    for longest in 3, 7:
        short = np.flatnonzero(lengths <= longest)
        for centre in short[_STRETCH :: len(short) // 10 + 1].tolist():
            near = ball(rates, centre, _STRETCH, 150)
            if near.size <= 150 and near.depth == _STRETCH:
                return True
    return False


def _is_like_a_tree(rates: Sparse) -> bool:
    """Whether links run both ways, and are hardly more than the states."""
    return 0 < rates.size < 2 * rates.n + min(rates.n // 8, 2000) and runs_both_ways(rates)


def may_mix_fast(rates: Sparse) -> bool:
    """Whether it is more than a few links a state that run both ways, along which walks turn back.

    With d of them, a mode decays no faster than 2 sqrt(d - 1) / d (Alon and Boppana).
    """
    return rates.size > 10 * rates.n or not runs_both_ways(rates)


def runs_forward(rates: Sparse) -> bool:
    """Whether nearly all links of a sample go the same way in the order of the states."""
    rows, columns, _ = rates.sample()
    up, down = np.count_nonzero(columns > rows), np.count_nonzero(columns < rows)
    return bool(10 * min(up, down) < max(up, down))


def runs_both_ways(rates: Sparse) -> bool:
    """Whether each link of a sample has one back."""
    rows, columns, _ = rates.sample()
    return bool(rates.slots(columns, rows).min() >= 0)


def leak(rates: Sparse, exits: Floats) -> float:
    """The mean share of jumps that exit a large problem which is wider than a line; else 0."""
    if rates.n < 5000 or not 3 * rates.n < rates.size < rates.n**2 // 8 or exits.mean() < 1e-3:
        return 0
    return float(np.mean(exits / rates.times(np.ones(rates.n), base=exits)))

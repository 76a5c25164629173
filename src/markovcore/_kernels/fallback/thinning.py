"""Elimination of the states that have at most three neighbours, which adds no link on balance.

It needs no ordering, and takes away all of a tree, a ring or a narrow ribbon. The matrix is
M = diag(row sums + exits) - rates, as in `fronts`.
"""

from itertools import permutations
from math import frexp, ldexp

import numpy as np

from markovcore._kernels.arrays import Floats, Indices, Ints, Rows, sources

_MOST = 3


def _is_sound(value: float) -> bool:
    return 1e-290 < value < 1e290


def _add(
    values: list[float], powers: list[int], state: int, value: float, power: int, factor: float
) -> None:
    """Add a product to one entry, with a wide exponent only where it needs that."""
    if 1e-290 < abs(value * factor) < 1e290 and power == powers[state]:
        values[state] += value * factor
    elif value and factor:
        (first, up), (second, more), (old, own) = map(frexp, (value, factor, values[state]))
        power, own = power + up + more, own + powers[state]
        top = max(power, own) if old else power
        values[state], shift = frexp(ldexp(first * second, power - top) + ldexp(old, own - top))
        powers[state] = top + shift if values[state] else 0


class Thinning:
    """M, from tidy rows whose diagonal is ignored, without its cheap states.

    `core` lists the others, and `exits` and `entries` (rows, columns and values, which may repeat)
    are the problem that is left among them. A state stays if nothing leaves it, or if its
    elimination would make a number outside 1e-290 to 1e290. The twins may leave different states.
    """

    core: Ints
    exits: Floats
    entries: tuple[Indices, Indices, Floats]

    def __init__(self, rows: Rows, exits: Floats) -> None:
        n = len(exits)
        self._exits: list[float] = exits.tolist()
        # A link has a rate in the rows of both of its ends, though one of the two may be 0.
        self._rates: dict[int, dict[int, float]] = {state: {} for state in range(n)}
        for a, b, rate in zip(sources(rows[0]).tolist(), rows[1].data, rows[2].data, strict=True):
            if a != b:
                self._rates[a][b] = rate
                self._rates[b].setdefault(a, 0.0)
        # Each is a state, 1 over its pivot, and its neighbours with the shares on and back.
        self._steps: list[tuple[int, float, list[tuple[int, float, float]]]] = []
        for most in range(1, _MOST + 1):
            waiting = list(reversed(self._rates))
            while waiting:
                near = self._rates.get(state := waiting.pop())
                if near is not None and len(near) <= most and self._eliminate(state, near):
                    waiting += near
        self.core = np.array(list(self._rates), np.int64)
        self.exits, place = np.array(self._exits)[self.core], np.zeros(n, np.int32)
        place[self.core] = np.arange(len(self.core))
        left = [(a, b, rate) for a, row in self._rates.items() for b, rate in row.items() if rate]
        table = np.array(left).reshape(-1, 3).T
        self.entries = place[table[0].astype(int)], place[table[1].astype(int)], table[2].copy()
        del self._rates, self._exits

    def _eliminate(self, state: int, near: dict[int, float]) -> bool:
        rates, exits = self._rates, self._exits
        if not _is_sound(pivot := sum(near.values(), exits[state])):
            return False
        inward = {a: rates[a][state] / pivot for a in near if rates[a][state]}
        leaving = {a: exits[a] + share * exits[state] for a, share in inward.items()}
        bypasses = {
            (a, b): rates[a].get(b, 0.0) + inward[a] * near[b]
            for a, b in permutations(near, 2)
            if a in inward and near[b]
        }
        made = [*inward.values(), *bypasses.values(), *(r / pivot for r in near.values() if r)]
        if not all(map(_is_sound, [*made, *leaving.values()] if exits[state] else made)):
            return False
        for a in rates.pop(state):
            del rates[a][state]
            exits[a] = leaving.get(a, exits[a])
        for (a, b), rate in bypasses.items():
            rates[a][b] = rate
            rates[b].setdefault(a, 0.0)
        ties = [(a, rate / pivot, inward.get(a, 0.0)) for a, rate in near.items()]
        self._steps.append((state, 1 / pivot, ties))
        return True

    def forward(self, values: Floats, powers: Ints, left: bool) -> None:
        """Turn the given side of M x or x M, in place, into that of the core's problem.

        An entry is its value times two to its power.
        """
        x, scales = values.tolist(), powers.tolist()
        for state, stay, ties in self._steps:
            value, x[state] = x[state], 0.0
            for other, onward, inward in ties:
                _add(x, scales, other, value, scales[state], onward if left else inward)
            _add(x, scales, state, value, scales[state], stay)
        values[:], powers[:] = x, scales

    def back(self, values: Floats, powers: Ints, left: bool) -> None:
        """Complete x, once the core's solution has been put into what `forward` left."""
        x, scales = values.tolist(), powers.tolist()
        for state, _, ties in reversed(self._steps):
            for other, onward, inward in ties:
                _add(x, scales, state, x[other], scales[other], inward if left else onward)
        values[:], powers[:] = x, scales

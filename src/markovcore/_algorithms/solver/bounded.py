"""Transient problems that mix or leak fast, by BiCGSTAB and then a proof.

In terms of flows the equation is u = u K + b, with nothing negative in K. So if the residual is at
most r in every entry, the error is at most any t with t >= t K + r. The iteration is trusted with
nothing: it only supplies u and t, and that inequality is checked with rounding included.
"""

from __future__ import annotations

import numpy as np

from markovcore._algorithms.iteration import Iterate, Operator
from markovcore._algorithms.solver.evidence import report
from markovcore._core.sparse import Sparse
from markovcore._kernels.arrays import Floats, dot

# The largest relative error that is accepted in any entry.
BOUND = 4e-10
# In an exact step each term meets at most 6 roundings of 2^-53, those of K included.
_STEP_ROUNDING = 6.5 * 2.0**-53


class Bounded:
    """Solves with M from one side."""

    def __init__(self, rates: Sparse, exits: Floats, left: bool) -> None:
        self._rates, self._leaving = rates, rates._derived(Sparse.survey).sums + exits
        with np.errstate(all="ignore"):
            matrix = rates if left else rates._derived(Sparse.transposed)
            operator = Operator(matrix, 1 / self._leaving)
            self._iterate = Iterate(operator, exits)

    def solve(self, given: Floats) -> tuple[Floats, float] | None:
        """The solution and a bound on its relative errors, if that is within `BOUND`."""
        with np.errstate(all="ignore"):
            flows = np.zeros(len(given))
            for _ in range(2):
                residual = given + self._applied(flows) if flows.any() else given
                found = self._searched(residual, 1e-10 * float(given.min()), flows)
                if found is None or not found.min() > 0:
                    return None
                if (bound := self._error(flows := found, given)) <= BOUND:
                    report("BiCGSTAB", self._rates, "every entry is proven to %.1e", bound)
                    return flows / self._leaving, bound
                if not bound < 1e-7:
                    break
        return None

    def _applied(self, x: Floats) -> Floats:
        """x K - x."""
        self._iterate.restart(x)
        self._iterate.step(1, None, -1)
        return self._iterate.mass.copy()

    def _searched(self, given: Floats, goal: float, start: Floats) -> Floats | None:
        """`start` plus x with x = x K + given, unless the residual falls too slowly."""
        x, residual, direction = start.copy(), given.copy(), given.copy()
        shadow = given + np.abs(given).mean()
        overlap, first, least = np.float64(dot(shadow, residual)), dot(given, given) ** 0.5, np.inf
        for done in range(1, 80):
            image = self._applied(direction)
            alpha = -overlap / dot(shadow, image)
            residual += alpha * image
            other = self._applied(residual)
            omega = -np.float64(dot(other, residual)) / (dot(other, other) or 1)
            x += alpha * direction + omega * residual
            residual += omega * other
            size = dot(residual, residual) ** 0.5
            if size <= max(goal, 5e-17 * dot(x, x) ** 0.5):
                return x
            least = min(least, size)
            if not np.isfinite(size) or (done >= 7 and least > first * 10 ** (-done / 4)):
                break
            earlier, overlap = overlap, np.float64(dot(shadow, residual))
            direction += omega * image
            direction *= overlap / earlier * alpha / omega
            direction += residual
        return None

    def _excess(self, x: Floats, given: Floats) -> tuple[Floats, Floats]:
        """x K + given - x, and a bound on its rounding."""
        scale = 2.0 ** -int(np.frexp(x.max())[1])
        self._iterate.restart(x * scale)
        self._iterate.step(1, given, scale, exact=True)
        image = self._iterate.mass / scale
        return image - x, _STEP_ROUNDING * image + len(x) ** 2 * 2.0**-104 / scale

    def _error(self, flows: Floats, given: Floats) -> float:
        excess, rounding = self._excess(flows, given)
        residual = abs(excess) + rounding
        # The solution itself serves as t if b is positive. Else a rough solve for the flows does.
        if (bound := float((residual / given).max())) <= BOUND:
            return bound
        cover = self._searched(flows, 0.3 * float(flows.min()), np.zeros(len(flows)))
        if cover is None or not cover.min() > 0:
            return np.inf
        excess, rounding = self._excess(cover, np.zeros(len(flows)))
        margin = -excess - rounding
        return (
            float((residual / margin).max() * (cover / flows).max()) if margin.min() > 0 else np.inf
        )

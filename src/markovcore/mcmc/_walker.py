"""One Metropolis-Hastings chain, and the tuning of its steps."""

from collections.abc import Callable
from math import exp, inf
from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovcore._core.labels import brief
from markovcore._core.numbers import as_floats
from markovcore._core.progress import Advance
from markovcore._kernels.arrays import Floats
from markovcore.errors import InputError

Proposal = Callable[[Any, np.random.Generator], Any]

_BLOCK = 256
# Past this many dimensions the walk learns a scale for each, but no correlations.
_MOST_CORRELATED = 200


def as_pair(offer: Any) -> tuple[Any, Any]:
    """What a proposal gave, as a point and Hastings' correction."""
    return offer if type(offer) is tuple and len(offer) == 2 else (offer, 0.0)


class Walker:
    """One chain. Its point is a Python number or a read-only array."""

    def __init__(
        self,
        log_density: Callable[[Any], float],
        start: NDArray[Any],
        source: np.random.Generator,
        advance: Advance,
    ) -> None:
        self._log_density, self.source, self.shape = log_density, source, start.shape
        self._advance = advance
        self.point: Any = start if start.ndim else start.item()
        self.level, self.accepted = self.density(self.point), 0
        if self.level == -inf:
            raise InputError(
                f"the density is 0 at the start, {brief(self.point)}. Start where it is positive."
            )

    def density(self, point: Any) -> float:
        """The user's log density, checked."""
        if self.shape:
            point.setflags(write=False)
        value: Any = self._log_density(point)
        if not isinstance(value, float):
            value = as_floats(value, "the log density")
            if value.size != 1:
                raise InputError(
                    f"log_density gave shape {value.shape}. Return one number: sum the terms."
                )
            value = value.item()
        if not value < inf:
            raise InputError(
                f"log_density is {'NaN' if value != value else value} at {brief(point)}. Return a "
                "finite number, or -inf outside the support."
            )
        return float(value)

    def consider(self, point: Any, slack: float) -> float:
        """Move if the log density falls by less than `slack`; return the chance of that."""
        level = self.density(point)
        self._advance(1)
        rise = level - self.level
        if rise > -slack:
            self.point, self.level = point, level
            self.accepted += 1
        return exp(rise) if rise < 0 else 1.0

    def walk(
        self, steps: int, root: Floats, adapt: bool = False
    ) -> tuple[list[Any], list[float], float]:
        """Take Gaussian steps of covariance `root.T @ root`, or of deviations `root`.

        Returns the points, their levels, and the factor on the steps that `adapt` arrived at.
        """
        points: list[Any] = []
        levels, factor, size = [], 1.0, len(root)
        goal = 0.234 + 0.2 / size
        for first in range(0, steps, _BLOCK):
            noise = self.source.standard_normal((min(_BLOCK, steps - first), size))
            jumps = (noise @ root if root.ndim == 2 else noise * root).reshape(-1, *self.shape)
            slacks = self.source.standard_exponential(len(noise)).tolist()
            for jump, slack in zip(jumps if self.shape else jumps.tolist(), slacks, strict=True):
                if adapt:
                    chance = self.consider(self.point + factor * jump, slack)
                    factor *= exp(2 * (chance - goal) / (len(points) + 5) ** 0.7)
                else:
                    self.consider(self.point + jump, slack)
                points.append(self.point)
                levels.append(self.level)
        return points, levels, factor

    def follow(self, steps: int, propose: Proposal) -> tuple[list[Any], list[float]]:
        """Take steps with the user's proposal."""
        points, levels = [], []
        for slack in self.source.standard_exponential(steps).tolist():
            offer = propose(self.point.copy() if self.shape else self.point, self.source)
            point, correction = as_pair(offer)
            point = np.array(point)
            if point.shape != self.shape or np.shape(correction) or not correction < inf:
                raise InputError(
                    f"propose gave {brief(offer)}. Return a point of shape {self.shape}, or a pair "
                    "of that and the number ln q(old | new) - ln q(new | old)."
                )
            self.consider(point if self.shape else point.item(), slack + correction)
            points.append(self.point)
            levels.append(self.level)
        return points, levels


def _scales(walker: Walker, steps: int) -> Floats:
    """A step for each coordinate alone. Its changes shrink only when they turn round, so it
    crosses many orders of magnitude quickly."""
    size = int(np.prod(walker.shape))
    logs, turns, misses = [0.0] * size, [1] * size, [0.0] * size
    noise, slacks = walker.source.standard_normal(steps), walker.source.standard_exponential(steps)
    for step, (jump, slack) in enumerate(zip(noise.tolist(), slacks.tolist(), strict=True)):
        k, point = step % size, np.array(walker.point)
        point.flat[k] += exp(logs[k]) * jump
        miss = walker.consider(point if walker.shape else point.item(), slack) - 0.44
        turns[k] += miss * misses[k] < 0
        logs[k], misses[k] = min(max(logs[k] + 3 * miss / turns[k] ** 0.6, -300), 300), miss
    return np.exp(logs)


def tuned(walker: Walker, warmup: int) -> Floats:
    """Warm up: scales one by one, then a covariance from windows that grow, then its size."""
    scales = _scales(walker, first := warmup // 4)
    size, left = len(scales), warmup - first
    root: Floats = scales / size**0.5
    if size <= _MOST_CORRELATED:
        root = np.diag(root)
        for window in (left * share // 100 for share in (5, 7, 10, 14, 19, 25)):
            before = walker.accepted
            points, _, factor = walker.walk(window, root, adapt=True)
            root = factor * root
            if (moves := walker.accepted - before) > 2:
                # In the coordinates of the present steps, where those are the identity.
                white = np.linalg.solve(
                    root.T, (np.reshape(points, (-1, size)) - np.ravel(walker.point)).T
                )
                trust = moves / (moves + size * size + 5)
                blend = trust * 2.38**2 / size * np.atleast_2d(np.cov(white)) + (
                    1 - trust
                ) * np.eye(size)
                root = np.linalg.cholesky(blend).T @ root
            left -= window
    return walker.walk(left, root, adapt=True)[2] * root

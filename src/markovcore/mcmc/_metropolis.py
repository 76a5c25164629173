"""Metropolis-Hastings sampling of any unnormalised density."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from math import exp, inf
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from markovcore._core.labels import brief
from markovcore._core.limits import require_memory
from markovcore._core.progress import Advance, progress
from markovcore._core.scalars import whole_number
from markovcore._core.streams import Seed, generator
from markovcore._core.vectors import as_floats
from markovcore._kernels.arrays import Floats
from markovcore.errors import InputError
from markovcore.mcmc._diagnostics import summary

Proposal = Callable[[Any, np.random.Generator], Any]

_BLOCK = 256
# Past this many dimensions the walk learns a scale for each, but no correlations.
_MOST_CORRELATED = 200


@dataclass(frozen=True, eq=False, repr=False)
class MetropolisRun:
    """The draws after warm-up. Printing it gives means with errors, and says if chains disagree."""

    samples: NDArray[Any]  # (chains, steps, *the shape of a point)
    log_density: Floats  # (chains, steps)
    acceptance: Floats  # each chain's share of accepted proposals

    def __repr__(self) -> str:
        chains, steps = self.log_density.shape
        return f"<MetropolisRun: {chains} x {steps:,} draws, {self.acceptance.mean():.0%} accepted>"

    def __str__(self) -> str:
        places = np.ndindex(self.samples.shape[2:])
        traces = {f"x{list(place) or ''}": self.samples[:, :, *place] + 0.0 for place in places}
        return f"{self!r}\n{summary(traces)}"


class _Walker:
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
            point, correction = offer if type(offer) is tuple and len(offer) == 2 else (offer, 0.0)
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


def _scales(walker: _Walker, steps: int) -> Floats:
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


def _tuned(walker: _Walker, warmup: int) -> Floats:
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


def metropolis(
    log_density: Callable[[Any], float],
    start: ArrayLike,
    steps: int,
    *,
    propose: Proposal | None = None,
    chains: int = 4,
    warmup: int | None = None,
    each: bool = False,
    rng: Seed = None,
) -> MetropolisRun:
    """`steps` draws in each of several chains, from a log density known up to a constant.

    A point is a number or an array like `start`; with `each=True`, `start` has one for each chain.
    By default the proposal is a Gaussian walk whose covariance is tuned during the `warmup`, and
    then fixed. The warm-up is half of `steps`, and at least 1,000 and 200 for each dimension.

    `propose(point, rng)` replaces that walk. It returns the new point if it is symmetric, and else
    the pair of that and Hastings' correction, ln q(old | new) - ln q(new | old).

    >>> run = mc.mcmc.metropolis(lambda x: -((x - 3) ** 2) / 2, 0.0, 5000, rng=0)
    >>> run.samples.shape, round(float(run.samples.mean()))
    ((4, 5000), 3)
    """
    length, count = whole_number(steps, "steps", 1), whole_number(chains, "chains", 1)
    starts = as_floats(start, "start")
    if starts.size == 0 or not np.isfinite(starts).all():
        raise InputError(f"start is {brief(start)}. Give one or more finite numbers.")
    starts = starts if propose is None else np.asarray(start)
    if not each:
        starts = np.broadcast_to(starts, (count, *starts.shape))
    elif starts.shape[:1] != (count,):
        raise InputError(f"start has shape {starts.shape}. With each=True, give {count} points.")
    size = starts[0].size
    early = max(length // 2, 1000, 200 * size) if warmup is None else whole_number(warmup, "warmup")
    require_memory((count * length + early) * (16 * size + 150), "this run", "Take fewer steps.")
    # Each chain has a stream of its own, so that it does not depend on the others.
    seeds = generator(rng).integers(2**63, size=(count, 2)).tolist()
    samples, levels, rates = [], [], []
    total = count * (early + length)
    with progress("Metropolis steps", total, 1000 * total) as advance:
        for first, seed in zip(starts, seeds, strict=True):
            walker = _Walker(log_density, np.array(first), np.random.default_rng(seed), advance)
            if propose is None:
                root = _tuned(walker, early)
            else:
                walker.follow(early, propose)
            walker.accepted = 0
            points, trace, *_ = (
                walker.walk(length, root) if propose is None else walker.follow(length, propose)
            )
            samples.append(np.array(points))
            levels.append(trace)
            rates.append(walker.accepted / length)
    return MetropolisRun(np.array(samples), np.array(levels), np.array(rates))

"""Metropolis-Hastings sampling of any unnormalised density."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from markovcore._core.labels import brief
from markovcore._core.limits import require_memory
from markovcore._core.numbers import as_floats
from markovcore._core.progress import progress
from markovcore._core.scalars import whole_number
from markovcore._core.streams import Seed, generator
from markovcore._kernels.arrays import Floats
from markovcore.errors import InputError
from markovcore.mcmc._diagnostics import summary
from markovcore.mcmc._walker import Proposal, Walker, as_pair, tuned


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
    the pair of that and Hastings' correction, ln q(old | new) - ln q(new | old). It may change
    the point in place, which holds integers if `start` does. Then trial calls, one for every 50
    steps, check that no fraction is lost.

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
    if propose is not None and starts.ndim > 1 and starts.dtype.kind in "iu":
        _require_whole_moves(propose, starts[0], 10 + total // 50)
    with progress("Metropolis steps", total, 1000 * total) as advance:
        for first, seed in zip(starts, seeds, strict=True):
            walker = Walker(log_density, np.array(first), np.random.default_rng(seed), advance)
            if propose is None:
                root = tuned(walker, early)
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


def _require_whole_moves(propose: Proposal, start: NDArray[Any], trials: int) -> None:
    """NumPy cuts off a fraction that is put in an array of integers, which a trial would show."""

    def offered(kind: DTypeLike, seed: int) -> NDArray[Any]:
        return np.asarray(as_pair(propose(start.astype(kind), np.random.default_rng(seed)))[0])

    # A proposal may well need integers: objects serve as indices, and floats in any formula.
    for kind in float, object:
        try:
            fractions = [
                real.ravel()[np.argmax(real % 1)]
                for seed in range(trials)
                if ((real := offered(kind, seed)) % 1).any()
                and offered(start.dtype, seed).dtype.kind in "iu"
            ]
        # Its other faults show in the run itself.
        except Exception:
            continue
        if fractions:
            raise InputError(
                f"propose puts {fractions[0]:.6g} in a point of integers, which cuts the fraction "
                "off. Give start as floats."
            )
        return

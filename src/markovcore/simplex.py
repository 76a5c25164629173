"""The set of all distributions on n outcomes."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import fsum, log, prod
from typing import Any, NamedTuple, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from markovcore._algorithms.distances import Metric, distance
from markovcore._algorithms.entropy import entropy
from markovcore._algorithms.projection import projected
from markovcore._core.axes import last_labels, matched, require_same_rows
from markovcore._core.batches import as_points, first_place, last_axis, scalar_or_array
from markovcore._core.limits import require_memory
from markovcore._core.numbers import as_floats
from markovcore._core.reductions import in_parts, vector_sums
from markovcore._core.scalars import array_shape, real_number, whole_number
from markovcore._core.streams import Seed, generator
from markovcore._core.vectors import TOLERANCE, Numbers
from markovcore._kernels.arrays import Floats, Mask
from markovcore.errors import InputError


class Location(NamedTuple):
    """Where a point lies, and the figures behind it. For a batch, each field is an array."""

    region: str | NDArray[np.str_]  # "center", "face" or "vertex"
    loss: float | Floats  # the mean of -ln p: ln n at the center, and more anywhere else
    smallest: float | Floats
    largest: float | Floats
    entropy: float | Floats


@dataclass(frozen=True, init=False)
class Simplex:
    """All vectors of n probabilities. Methods take one point, or a batch of shape `(..., n)`.

    >>> mc.Simplex(3).dimension
    2
    """

    n: int

    def __init__(self, n: int) -> None:
        object.__setattr__(self, "n", whole_number(n, "n", 1))

    @property
    def dimension(self) -> int:
        """n - 1, since the entries sum to 1."""
        return self.n - 1

    @property
    def center(self) -> Floats:
        """The uniform distribution."""
        require_memory(8 * self.n, "the center", "Each of its entries is 1 / n.")
        return np.full(self.n, 1 / self.n)

    @overload
    def contains(self, x: Sequence[float]) -> bool: ...
    @overload
    def contains(self, x: ArrayLike) -> bool | Mask: ...
    def contains(self, x: ArrayLike) -> Any:
        """Whether each point has no negative entry and sums to 1 within 1e-5.

        >>> mc.Simplex(2).contains([[0.5, 0.5], [1.5, -0.5]])
        array([ True, False])
        """
        points = last_axis(as_floats(x, "x"), self.n, "x")
        with np.errstate(invalid="ignore", over="ignore"):
            inside = (points.min(axis=-1) >= 0) & (abs(vector_sums(points) - 1) <= TOLERANCE)
        return scalar_or_array(inside)

    def sample(
        self, size: int | tuple[int, ...] | None = None, *, alpha: ArrayLike = 1.0, rng: Seed = None
    ) -> Floats:
        """Dirichlet points, which are uniform at the default `alpha`: one number, or one for each
        outcome. Tiny values are drawn in logarithms, so no point is 0 / 0.

        >>> mc.Simplex(3).sample(5, rng=0).shape
        (5, 3)
        """
        shape, source = (*array_shape(size), self.n), generator(rng)
        weights = as_floats(alpha, "alpha")
        if weights.shape not in ((), (self.n,)):
            raise InputError(f"alpha has shape {weights.shape}. Give one number, or {self.n:,}.")
        least = real_number(float(weights.min()), "alpha", 1e-300, 1e300)
        most = real_number(float(weights.max()), "alpha", 1e-300, 1e300)
        require_memory(16 * prod(shape), f"a sample of shape {shape}", "Draw it in parts.")
        if least == most == 1:
            points = source.standard_exponential(shape)
        elif most >= 0.1:
            points = source.standard_gamma(weights, shape)
        else:
            # Gamma(a) is Gamma(a + 1) times a uniform to the power 1 / a.
            points = np.log(source.standard_gamma(weights + 1, shape))
            points -= source.standard_exponential(shape) / weights
            points -= points.max(axis=-1, keepdims=True)
            np.exp(points, out=points)
        points /= vector_sums(points)[..., None]
        return points

    def project(self, x: ArrayLike) -> Floats:
        """The nearest point of the simplex to each point.

        >>> mc.Simplex(3).project([0.9, 0.6, -1])
        array([0.65, 0.35, 0.  ])
        """
        points = last_axis(as_floats(x, "x"), self.n, "x")
        if not np.isfinite(points).all() and (bad := ~np.isfinite(points.max(axis=-1))).any():
            raise InputError(f"x{first_place(bad)} is not finite. Give numbers.")
        return in_parts(projected, points)

    @overload
    def distance(self, p: Sequence[float], q: Sequence[float], metric: Metric = ...) -> float: ...
    @overload
    def distance(self, p: ArrayLike, q: ArrayLike, metric: Metric = ...) -> float | Floats: ...
    def distance(self, p: ArrayLike, q: ArrayLike, metric: Metric = "tv") -> Any:
        """The distance between points, whose batches broadcast. Labelled ones are matched.

        `"tv"` is half the L1 distance. `"kl"` is the divergence of p from q, infinite where q
        alone has a zero. `"js"` is the root of the Jensen-Shannon divergence. `"hellinger"` lies
        in [0, 1], and `"fisher-rao"` in [0, pi]. `"aitchison"` leaves out shared zeros, and is
        infinite for any other. `"euclidean"` is the L2 distance.

        >>> mc.Simplex(2).distance([1, 0], [0.25, 0.75])
        0.75
        """
        require_same_rows({"p": p, "q": q})
        labels = last_labels(p)
        first = as_points(matched(p, labels, "p"), self.n, "p")
        second = as_points(matched(q, labels, "q", 0.0), self.n, "q")
        try:
            shape = np.broadcast_shapes(first.shape, second.shape)
        except ValueError:
            raise InputError(
                f"p has shape {first.shape} and q has {second.shape}. Give batches that broadcast."
            ) from None
        require_memory(32 * prod(shape), f"comparing points of shape {shape}", "Do it in parts.")
        return scalar_or_array(distance(first, second, metric))

    def locate(self, p: ArrayLike) -> Location:
        """Whether each point is by the center, a face or a vertex.

        It is by a vertex if its largest entry is over halfway from 1 / n to 1. Otherwise it is by
        a face if its smallest entry is over halfway from 1 / n to 0, and else by the center.

        >>> mc.Simplex(3).locate([0.5, 0.45, 0.05]).region
        'face'
        """
        points = as_points(p, self.n, "p")
        smallest, largest = points.min(axis=-1), points.max(axis=-1)
        region = np.where(smallest < 0.5 / self.n, "face", "center")
        region = np.where(largest > (1 + 1 / self.n) / 2, "vertex", region)
        with np.errstate(divide="ignore"):
            logs = np.log(points)
        loss = 0.0 - logs.mean(axis=-1)
        spread = entropy(points, np.multiply(np.maximum(logs, -1e3, out=logs), points, out=logs))
        return Location(*map(scalar_or_array, (region, loss, smallest, largest, spread)))

    @overload
    def log_volume_fraction(self, floor: float) -> float: ...
    @overload
    def log_volume_fraction(self, floor: Numbers) -> Floats: ...
    def log_volume_fraction(self, floor: ArrayLike) -> Any:
        """ln of the share of the simplex in which every entry is at least `floor`.

        >>> float(np.exp(mc.Simplex(3).log_volume_fraction(1 / 6)))
        0.25
        """
        floors = as_floats(floor, "floor")
        for extreme in floors.min(initial=0), floors.max(initial=0):
            real_number(float(extreme), "floor", 0, 1, "[]")
        if self.n == 1:
            return scalar_or_array(np.zeros(floors.shape))
        with np.errstate(divide="ignore"):
            return scalar_or_array(self.dimension * np.log1p(-np.minimum(self.n * floors, 1)) + 0.0)

    def expected_min(self) -> float:
        """The mean smallest entry of a uniform point: 1 / n^2."""
        return 1 / self.n**2

    def expected_max(self) -> float:
        """The mean largest entry of a uniform point: (1 + 1/2 + ... + 1/n) / n."""
        return _harmonic(self.n) / self.n

    def expected_loss(self) -> float:
        """The mean of -ln p for an entry of a uniform point: about ln n + 0.577."""
        return _harmonic(self.n - 1)


def _harmonic(n: int) -> float:
    if n < 1000:
        return fsum(1 / k for k in range(1, n + 1))
    return log(n) + float(np.euler_gamma) + 1 / (2 * n) - 1 / (12 * n**2) + 1 / (120 * n**4)

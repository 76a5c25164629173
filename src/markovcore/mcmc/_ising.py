"""Ising models."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from math import frexp, inf, log, prod
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike

from markovcore._algorithms.softmax import tempered
from markovcore._core.axes import is_labelled, matched
from markovcore._core.batches import first_place, scalar_or_array
from markovcore._core.cached import Cached
from markovcore._core.limits import require_memory, require_states
from markovcore._core.matrices import AnyMatrix, convert
from markovcore._core.numbers import as_floats
from markovcore._core.scalars import array_shape, real_number, whole_number
from markovcore._core.sparse import Sparse
from markovcore._core.states import States
from markovcore._core.streams import Seed, generator
from markovcore._core.tuples import Combinations
from markovcore._core.vectors import Function, as_function
from markovcore._kernels.arrays import Floats
from markovcore.distribution import Distribution
from markovcore.errors import InputError, TooLargeError
from markovcore.mcmc import _sweeps
from markovcore.mcmc._couplings import energies, symmetric
from markovcore.mcmc._diagnostics import summary
from markovcore.mcmc._sweeps import Spins

MOST_ENUMERATED = 20


@dataclass(frozen=True, eq=False, repr=False)
class IsingRun:
    """The draws after warm-up. Printing it gives means with errors, and says if chains disagree."""

    spins: Spins  # (chains, draws, spins), of 1 and -1
    energy: Floats  # (chains, draws), of the whole model
    magnetization: Floats  # (chains, draws): the mean spin

    def __repr__(self) -> str:
        return "<IsingRun: {} x {:,} draws of {:,} spins>".format(*self.spins.shape)

    def __str__(self) -> str:
        return f"{self!r}\n{summary({'energy': self.energy, 'magnetization': self.magnetization})}"


class Enumeration(Distribution[tuple[int, ...]]):
    """The exact distribution of an Ising model, over tuples of spins.

    `log_z` is the log of the normalising sum. `energy` and `magnetization` are means.
    """

    __slots__ = ("_figures",)

    _figures: tuple[float, float, float]

    @staticmethod
    def _of(probs: Floats, figures: tuple[float, float, float]) -> Enumeration:
        made = Enumeration._wrap(
            probs, Combinations([States((-1, 1))] * (len(probs).bit_length() - 1))
        )
        made._figures = figures
        return made

    def __reduce__(self) -> tuple[Any, ...]:
        return Enumeration._of, (self._values, self._figures)

    @property
    def log_z(self) -> float:
        """ln of the sum of exp(-beta * energy) over all configurations."""
        return self._figures[0]

    @property
    def energy(self) -> float:
        """The mean energy."""
        return self._figures[1]

    @property
    def magnetization(self) -> float:
        """The mean spin."""
        return self._figures[2]


def _in_whole_numbers(model: Ising) -> _sweeps.Whole:
    return _sweeps.Whole.of(model._couplings, model._field)


class Ising(Cached):
    """Spins of 1 or -1 with energy -sum(J[i, j] s[i] s[j] for i < j) - sum(h[i] s[i]).

    `couplings` is any kind of symmetric matrix; its diagonal does not count. `field` is one
    number, or one for each spin.

    >>> mc.mcmc.Ising([[0, 1], [1, 0]], field=0.5).energy([1, 1])
    -2.0
    """

    __slots__ = ("_couplings", "_field", "_shape", "_sites")

    def __init__(self, couplings: AnyMatrix, field: float | Function[Any] = 0.0) -> None:
        table = convert(couplings)
        self._adopt(symmetric(table), field, table.states, (table.matrix.n,))

    def _adopt(
        self, couplings: Sparse, field: Any, sites: States[Any], shape: tuple[int, ...]
    ) -> None:
        if not (callable(field) or is_labelled(field)):
            field = as_floats(field, "field")
            if field.shape in ((), shape):
                field = np.broadcast_to(field, shape).ravel()
        self._cache = {}
        self._couplings, self._sites, self._shape = couplings, sites, shape
        self._field = as_function(field, sites, "field").copy()

    @staticmethod
    def _of(couplings: Sparse, field: Any, sites: States[Any], shape: tuple[int, ...]) -> Ising:
        made = object.__new__(Ising)
        made._adopt(couplings, field, sites, shape)
        return made

    def __reduce__(self) -> tuple[Any, ...]:
        return Ising._of, (self._couplings, self._field, self._sites, self._shape)

    @staticmethod
    def lattice(
        shape: int | tuple[int, ...], coupling: float = 1.0, field: ArrayLike = 0.0
    ) -> Ising:
        """A periodic lattice of any dimension, with its spins in C order.

        Each spin is coupled to the next along each axis, so a side of 2 has double bonds.

        >>> mc.mcmc.Ising.lattice((10, 10)).energy(np.ones((10, 10)))
        -200.0
        """
        sides = tuple(
            whole_number(side, "a side", 1) for side in array_shape(shape, "shape") or (0,)
        )
        require_states(n := prod(sides))
        require_memory(100 * n * len(sides), f"a lattice of {n:,} spins", "Make it smaller.")
        grid = np.arange(n, dtype=np.int32).reshape(sides)
        strength = real_number(coupling, "coupling", -inf, inf, "()")
        near = np.stack(
            [np.roll(grid, way, axis) for axis in range(len(sides)) for way in (1, -1)], -1
        )
        bonds = Sparse(
            np.arange(n + 1) * near.shape[-1], near.ravel(), np.full(near.size, strength)
        )
        return Ising._of(bonds.off_diagonal().tidied(), field, States(range(n)), sides)

    @property
    def sites(self) -> States[Hashable]:
        """The labels of the spins, in their order on the last axis."""
        return self._sites

    def __len__(self) -> int:
        return len(self._sites)

    def __repr__(self) -> str:
        return f"<Ising: {len(self):,} spins, {self._couplings.size // 2:,} couplings>"

    def _spins(self, spins: Any, name: str) -> Spins:
        array = matched(spins, self._sites, name)
        array = array if getattr(array, "dtype", None) == np.int8 else as_floats(array, name)
        if array.shape[-len(self._shape) :] == self._shape:
            array = array.reshape(*array.shape[: -len(self._shape)], len(self))
        if array.shape[-1:] != (len(self),):
            raise InputError(
                f"{name} has shape {array.shape}. Give {len(self):,} spins on its last axis."
            )
        if (bad := abs(array) != 1).any():
            raise InputError(
                f"{name}{first_place(bad)} is {array[bad][0]:g}. Give spins of 1 or -1."
            )
        return np.ascontiguousarray(array, np.int8)

    @overload
    def energy(self, spins: Sequence[int]) -> float: ...
    @overload
    def energy(self, spins: ArrayLike) -> float | Floats: ...
    def energy(self, spins: ArrayLike) -> Any:
        """The energy of one configuration, or of each in a batch."""
        batch = self._spins(spins, "spins")
        found = energies(self._couplings, self._field, batch.reshape(-1, len(self)))
        return scalar_or_array(found.reshape(batch.shape[:-1]))

    def exact(self, beta: float) -> Enumeration:
        """The distribution of all configurations, with `log_z`. The limit is 20 spins.

        >>> mc.mcmc.Ising(np.zeros((2, 2))).exact(1.0)[1, -1]
        0.25
        """
        coldness, n = real_number(beta, "beta"), len(self)
        if n > MOST_ENUMERATED:
            raise TooLargeError(
                f"{n:,} spins are too many to list; the limit is {MOST_ENUMERATED}. Use sample."
            )
        sizes = abs(np.append(self._couplings.data, self._field))
        if (top := float(sizes.max())) * coldness > 1e9 and (sizes[sizes > 0] < top / 1e9).any():
            raise InputError(
                f"beside a coupling or field of {top:.1g}, the smaller ones are lost to rounding. "
                "To pin a spin, a field of 100 / beta is enough."
            )
        spins = 2 * np.indices((2,) * n, np.int8).reshape(n, -1).T - 1
        levels = np.asarray(self.energy(spins))
        least = float(levels.min())
        ranks = self._excess(spins, top) if top * coldness > 1e3 else levels
        probs = tempered(ranks, float(ranks.min()), -1 / coldness if coldness else inf)
        log_z = -coldness * least - log(probs.max())
        return Enumeration._of(
            probs, (log_z, float(probs @ levels), float(probs @ spins.mean(axis=1)))
        )

    def _excess(self, spins: Spins, top: float) -> Floats:
        """Energies less about the least, with more digits, so that adding splits no tie.

        The leading 40 bits of couplings and fields up to `top` add up exactly.
        """
        couplings, unit = self._couplings, 2.0 ** max(frexp(top)[1] - 40, -1074)
        links, field = np.fmod(couplings.data, unit), np.fmod(self._field, unit)
        coarse = energies(couplings.with_data(couplings.data - links), self._field - field, spins)
        with np.errstate(over="ignore"):
            return coarse - float(coarse.min()) + energies(couplings.with_data(links), field, spins)

    def sample(
        self,
        beta: float,
        sweeps: int,
        *,
        start: ArrayLike | None = None,
        chains: int = 4,
        warmup: int | None = None,
        every: int = 1,
        rng: Seed = None,
    ) -> IsingRun:
        """Heat-bath sweeps, of which every `every`-th is kept. Threads share out the chains.

        The `warmup` comes first: a quarter as many sweeps by default, and at least 100. `start` is
        one configuration, or one for each chain. By default a ferromagnet's chains start all up
        and all down in turn, so that they disagree unless they mix; any other starts at random.

        >>> mc.mcmc.Ising.lattice((4, 4)).sample(0.2, 100, every=10, rng=0).spins.shape
        (4, 10, 16)
        """
        coldness, count = real_number(beta, "beta"), whole_number(chains, "chains", 1)
        stride = whole_number(every, "every", 1)
        length = whole_number(sweeps, "sweeps", stride)
        early = max(length // 4, 100) if warmup is None else whole_number(warmup, "warmup")
        starts = None if start is None else self._spins(start, "start")
        if starts is not None:
            if starts.shape[:-1] not in ((), (count,)):
                raise InputError(
                    f"start has shape {starts.shape}. Give one configuration, or {count}."
                )
            starts = np.broadcast_to(starts, (count, len(self)))
        schedule = _sweeps.Schedule(early, length // stride, stride)
        require_memory(
            count * schedule.draws * (len(self) + 16), "this run", "Keep fewer draws with every=."
        )
        model = self._derived(_in_whole_numbers)
        return IsingRun(*_sweeps.run(model, coldness, starts, count, schedule, generator(rng)))

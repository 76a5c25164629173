"""How fast a chain forgets its start."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovcore._core.scalars import real_number, whole_number
from markovcore._core.vectors import Start, start_vector
from markovcore._kernels.arrays import Floats
from markovcore.chain._passage import Passage
from markovcore.errors import ConvergenceError
lazy from markovcore._algorithms import mixing
lazy from markovcore._algorithms.spectrum import modes


class Mixing[S: Hashable](Passage[S]):
    """The spectrum, and the distance to stationarity."""

    __slots__ = ()

    def eigenvalues(self, k: int | None = None) -> NDArray[Any]:
        """All eigenvalues, or the first k, by falling modulus; complex only if one is.

        Each is good to about 1e-9, or this raises `ConvergenceError`. A class of more than 5,000
        states needs SciPy, and a k of at most 200.

        >>> mc.Chain([[0.7, 0.3], [0.2, 0.8]]).eigenvalues()
        array([1. , 0.5])
        """
        count = len(self) if k is None else min(whole_number(k, "k", 1), len(self))
        return modes.eigenvalues(self._matrix, count)

    def spectral_gap(self) -> float:
        """1 less the second modulus: exactly 0 for a period or several closed classes.

        It is good to four digits or more however small it is, or raises `ConvergenceError`.

        >>> print(f"{mc.Chain([[1, 1e-17], [2e-17, 1]]).spectral_gap():.6g}")
        3e-17
        """
        return float(modes.gaps(self._matrix, 1)[0]) if len(self) > 1 else 1.0

    def timescales(self, k: int | None = None) -> Floats:
        """-1 / ln(modulus), in steps, for the k eigenvalues after the first, or all of them.

        Accuracy and errors are those of `spectral_gap`.

        >>> mc.Chain([[0.7, 0.3], [0.2, 0.8]]).timescales()
        array([1.44269504])
        """
        count = len(self) - 1 if k is None else min(whole_number(k, "k", 1), len(self) - 1)
        with np.errstate(divide="ignore"):
            return 1 / abs(np.log1p(-modes.gaps(self._matrix, count)))

    def distance_to_stationarity(self, steps: int, start: Start[S] | None = None) -> Floats:
        """The total variation distance at steps 0 to `steps`, from `start` or the worst state.

        Unless one state absorbs all walks, the worst costs n times as much, and is refused past
        16,384 states. Distances below about 1e-10 may be rounding.

        >>> mc.Chain([[0.7, 0.3], [0.2, 0.8]]).distance_to_stationarity(2, start=0)
        array([0.6 , 0.3 , 0.15])
        """
        count = whole_number(steps, "steps")
        return mixing.distances(self._matrix, self._mixing_start(start), count)

    def mixing_time(self, eps: float = 0.25, start: Start[S] | None = None) -> int:
        """The first step at which `distance_to_stationarity` is at most `eps`.

        It doubles the steps where that is cheaper, so there is no cap on them. A chain that never
        mixes raises `NotUniqueError` for its classes, or `ConvergenceError` for its period.

        >>> mc.Chain([[0.7, 0.3], [0.2, 0.8]]).mixing_time(0.01, start=0)
        6
        """
        level = real_number(eps, "eps", 0, 1, "(]")
        if level < 1e-14:
            raise ConvergenceError(
                f"a distance of {level:g} is below rounding. Ask for a larger eps."
            )
        mass = self._mixing_start(start)
        if (period := self.period) > 1:
            floor = mixing.periodic_floor(self._matrix, mass)
            if floor > level * (1 + 1e-14):
                raise ConvergenceError(
                    f"the chain has period {period}, so the distance never falls below "
                    f"{floor:.3g}. Use long_run for the time average, or a damped chain."
                )
        return mixing.mixing_time(self._matrix, mass, level)

    def _mixing_start(self, start: Start[S] | None) -> Floats | None:
        self._require_one_closed("It never mixes: study one class, or use damped.")
        return None if start is None else start_vector(start, self._states)

"""Moving distributions and walkers."""

import sys
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

from numpy.typing import NDArray

from markovcore._algorithms import propagation, walks
from markovcore._core.labels import brief, is_collection
from markovcore._core.scalars import whole_number
from markovcore._core.states import States
from markovcore._core.streams import Seed, generator
from markovcore._core.tables import Matrix, Vector
from markovcore._core.vectors import Start, as_start, start_vector
from markovcore.chain._table import Transitions
from markovcore.distribution import Distribution
from markovcore.errors import InputError, TooLargeError


class Motion[S: Hashable](Transitions[S]):
    """Steps and simulation."""

    __slots__ = ()

    def step(self, start: Start[S], steps: int = 1) -> Distribution[S]:
        """The distribution after `steps` from `start`.

        A step costs one pass over the transitions, or over their rows while few states hold mass.
        Where squaring the matrix is cheaper it is squared, so a small chain takes any number of
        steps at once. A long run on a large one stops once the distribution has settled; if it
        would take hours and does not settle, this raises `TooLargeError`.

        >>> mc.Chain([[0.8, 0.2], [0.4, 0.6]], ["sun", "rain"]).step("sun", 2)
        Distribution({'sun': 0.72, 'rain': 0.28})
        """
        first, count = as_start(start, self._states), whole_number(steps, "steps")
        return self._distribution(propagation.advance(self._matrix, first, count))

    def evolve(self, start: Start[S], steps: int) -> Matrix[int, S]:
        """The distribution at each of steps 0 to `steps`, one in each row.

        >>> np.asarray(mc.Chain([[0.7, 0.3], [0.2, 0.8]]).evolve(1, 3))[:, 0]
        array([0.  , 0.2 , 0.3 , 0.35])
        """
        mass, count = start_vector(start, self._states), whole_number(steps, "steps")
        table = propagation.evolve(self._matrix, mass, count)
        return Matrix(table, States(range(count + 1)), self._states)

    def simulate(
        self,
        start: Start[S] | Iterable[S],
        steps: int,
        *,
        walkers: int | range | None = None,
        each: bool = False,
        every: int = 1,
        indices: bool = False,
        rng: Seed = None,
    ) -> NDArray[Any]:
        """Random paths, start included: shape `(steps + 1,)`, or `(walkers, steps + 1)`.

        `every=k` keeps steps 0, k, 2k and so on, and `indices=True` gives positions in `states`.
        With `each=True`, `start` lists one label for each walker. `walkers=range(a, b)` gives
        those rows of a run of b or more walkers, so that processes can share one run.

        Walker w uses row w of `rng.random((walkers, steps + 1))`, on any backend and any number
        of threads. A step takes constant time, and memory is the output and a small buffer.

        >>> mc.Chain([[0.8, 0.2], [0.4, 0.6]], ["sun", "rain"]).simulate("sun", 4, rng=1)
        array(['sun', 'rain', 'sun', 'rain', 'sun'], dtype=object)
        """
        stride = whole_number(every, "every", 1)
        labels = None if indices or self._states.are_positions else self._states.array
        paths = walks.paths(self._run(start, steps, walkers, each, rng), stride, labels)
        return paths[0] if walkers is None and not each else paths

    def occupancy(
        self, start: Start[S], steps: int, *, walkers: int | range | None = None, rng: Seed = None
    ) -> Distribution[S]:
        """The share of each state in what `simulate` would return, without storing the paths.

        >>> mc.Chain([[0, 1], [1, 0]]).occupancy(0, 3)
        Distribution({0: 0.5, 1: 0.5})
        """
        run = self._run(start, steps, walkers, False, rng)
        if not run.walkers:
            raise InputError(f"walkers is {walkers}. Give at least one walker.")
        counts = walks.visits(run)
        return self._distribution(counts / counts.sum())

    def _run(
        self, start: Any, steps: int, walkers: int | range | None, each: bool, rng: Seed
    ) -> walks.Run:
        if isinstance(walkers, range):
            if walkers.step != 1 or not 0 <= walkers.start <= walkers.stop:
                raise InputError(f"walkers is {walkers}. Give range(a, b) with 0 <= a <= b.")
            rows = walkers
        else:
            rows = range(1 if walkers is None else whole_number(walkers, "walkers"))
        if rows.stop - rows.start > sys.maxsize:
            raise TooLargeError(f"walkers is {walkers}, too many to count. Give fewer.")
        count = whole_number(steps, "steps")
        if not each:
            return walks.Run(
                self._matrix, as_start(start, self._states), count, rows, generator(rng)
            )
        one = isinstance(start, str | tuple) and start in self._states
        if one or not is_collection(start) or isinstance(start, Mapping | Vector | set | frozenset):
            raise InputError(
                f"start is {brief(start)}. With each=True, list a label for each walker."
            )
        first = self._states.positions(start, "start")
        if walkers is None:
            rows = range(len(first))
        elif isinstance(walkers, range) and len(first) >= rows.stop:
            first = first[rows.start : rows.stop]
        if len(first) != len(rows):
            raise InputError(
                f"start has {len(first):,} labels for {len(rows):,} walkers. Give one for each."
            )
        return walks.Run(self._matrix, first, count, rows, generator(rng))

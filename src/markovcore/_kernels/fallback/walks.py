"""Walkers on a sparse chain."""

from bisect import bisect_right
from functools import cache

import numpy as np

from markovcore._kernels.arrays import ByStretch, Floats, Indices, Ints
from markovcore._kernels.fallback.sums import running_sums

# Below this many walkers a Python loop beats NumPy's cost per call.
_FEW = 48


class Walker:
    """Moves walkers by the sampling rule, on tidy rows none of which is empty.

    `lanes` is how many walkers it likes to move at once. `by_stretch` may share out the set-up.
    """

    lanes: int

    def __init__(self, indptr: Ints, indices: Indices, data: Floats, by_stretch: ByStretch) -> None:
        lengths = np.diff(indptr)
        self.lanes = 2048
        self._indptr = indptr
        self._indices = indices
        self._cumulative = running_sums(indptr, data)
        self._cumulative /= np.repeat(self._cumulative[indptr[1:] - 1], lengths)
        self._halvings = int(lengths.max() - 1).bit_length()

    def walk(self, current: Ints, uniforms: Floats, out: Ints) -> None:
        """Move walker w from `current[w]` by row w of `uniforms`; write its states to `out`.

        `current` is left at the last states.
        """
        if len(current) < _FEW:
            self._walk_each(current, uniforms, out)
            return
        for step, draws in enumerate(uniforms.T.copy()):
            low, last = self._indptr[current], self._indptr[current + 1] - 1
            for halving in reversed(range(self._halvings)):
                passed = self._cumulative[np.minimum(low + ((1 << halving) - 1), last)] <= draws
                low += passed.astype(np.int64) << halving
            current[:] = out[:, step] = self._indices[low]

    def _walk_each(self, current: Ints, uniforms: Floats, out: Ints) -> None:
        # Memoryviews index as fast as lists, without the copy.
        indptr, indices, cumulative = self._indptr.data, self._indices.data, self._cumulative.data
        for walker, state in enumerate(current.tolist()):
            out[walker] = [
                state := indices[bisect_right(cumulative, draw, indptr[state], indptr[state + 1])]
                for draw in uniforms[walker].tolist()
            ]
            current[walker] = state


class Scanner:
    """A `Walker` with no set-up, for few steps. Each call adds up the rows that it comes to.

    Rows may hold zeros. Without `indices`, each has an entry for every state.
    """

    lanes: int

    def __init__(self, indptr: Ints, indices: Indices | None, data: Floats) -> None:
        self.lanes, self._indptr, self._indices, self._data = 512, indptr, indices, data

    def walk(self, current: Ints, uniforms: Floats, out: Ints) -> None:
        """As `Walker.walk`."""
        indptr, indices = self._indptr.data, self._indices

        @cache
        def cumulative(state: int) -> Floats:
            running = self._data[indptr[state] : indptr[state + 1]].cumsum()
            running /= running[-1]
            return running

        for walker, state in enumerate(current.tolist()):
            for step, draw in enumerate(uniforms[walker].tolist()):
                place = bisect_right(cumulative(state).data, draw)
                state = place if indices is None else indices.item(indptr[state] + place)
                out[walker, step] = state
            current[walker] = state

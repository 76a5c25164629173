"""Vectors whose entries may lie outside the range of float64."""

from typing import NamedTuple

import numpy as np

from markovcore._core.sparse import Sparse
from markovcore._kernels.arrays import Floats, Indices, Ints, sums_at


class Scaled(NamedTuple):
    """`values` times two to the `powers`, where None stands for all zeros."""

    values: Floats
    powers: Ints | None = None

    def floats(self, shift: int | Ints = 0) -> Floats:
        """The entries over 2^shift, rounded to 0 or infinity where they must be."""
        if self.powers is None and not np.any(shift):
            return self.values
        powers = np.clip((0 if self.powers is None else self.powers) - shift, -5000, 5000)
        with np.errstate(over="ignore", under="ignore"):
            return np.ldexp(self.values, powers.astype(np.int32))

    def split(self) -> tuple[Floats, Ints]:
        """Mantissas in [0.5, 1) and their powers of two."""
        mantissas, powers = np.frexp(self.values)
        return mantissas, powers.astype(np.int64) + (0 if self.powers is None else self.powers)

    def times(self, other: Scaled | Floats) -> Scaled:
        """The product, entry by entry."""
        mantissas, powers = self.split()
        others, more = other.split() if isinstance(other, Scaled) else np.frexp(other)
        return Scaled(mantissas * others, powers + more)

    def over(self, other: Scaled) -> Scaled:
        """The quotient, entry by entry."""
        (mantissas, powers), (others, less) = self.split(), other.split()
        return Scaled(mantissas / others, powers - less)

    def take(self, places: Ints | Indices | slice) -> Scaled:
        """Some of the entries."""
        return Scaled(self.values[places], None if self.powers is None else self.powers[places])

    def root(self) -> Scaled:
        """The square root of each entry."""
        mantissas, powers = self.split()
        return Scaled(np.sqrt(mantissas * (1 + (powers & 1))), powers >> 1)

    def reverse(self, rates: Sparse) -> Sparse:
        """The rates under which these masses carry every flow the other way."""
        back, (low, high) = rates.transposed(), self.span()
        if high - low < 300 and back.data.min(initial=1) > 1e-200:
            masses = self.floats(high)
            return back.with_data(masses[back.indices] * back.data).divided(masses)
        flows = self.take(back.indices).times(back.data)
        return back.with_data(flows.over(self.take(back.sources())).floats())

    def conjugate(self, rates: Sparse) -> Sparse:
        """Each rate times the entry of its source over that of its target."""
        low, high = self.span()
        if high - low < 1000:
            ratios = rates.per_entry(values := self.floats(high))
            ratios /= values.take(rates.indices)
            return rates.with_data(np.multiply(ratios, rates.data, out=ratios))
        wide = self.take(rates.sources()).over(self.take(rates.indices))
        return rates.with_data(wide.times(rates.data).floats())

    def placed(self, places: Ints, n: int) -> Scaled:
        """The entries at `places` among `n`, of which the others are 0."""
        values, powers = np.zeros(n), np.zeros(n, np.int64)
        values[places], powers[places] = self.split()
        return Scaled(values, powers)

    def span(self) -> tuple[int, int]:
        """The least and the greatest power of two among the entries that are not 0."""
        powers = self.split()[1][self.values != 0]
        return (int(powers.min()), int(powers.max())) if len(powers) else (0, 0)

    def centred(self) -> Floats:
        """The same proportions, in the middle of float64's range."""
        return self.floats(sum(self.span()) // 2)

    def shifted(self, shift: int | Ints) -> Scaled:
        """The entries times 2^shift."""
        powers = np.zeros(len(self.values), np.int64) if self.powers is None else self.powers
        return Scaled(self.values, powers + shift)

    def plus(self, other: Scaled) -> Scaled:
        """The sum, entry by entry."""
        first, second = self.split()[1], other.split()[1]
        top = np.where(
            other.values == 0, first, np.where(self.values == 0, second, np.maximum(first, second))
        )
        return Scaled(self.floats(top) + other.floats(top), top)

    def dwarfs(self, other: Scaled) -> bool:
        """Whether adding `other` would change no entry."""
        lost = (self.values != 0) & (other.split()[1] < self.split()[1] - 60)
        return bool((lost | (other.values == 0)).all())

    def _aligned(self, group: Indices | Ints, count: int) -> tuple[Floats, Ints]:
        """The entries over a power of two near the largest of their group, and those powers."""
        top = np.full(count, -(2**60))
        np.maximum.at(top, group, np.where(self.values != 0, self.split()[1], -(2**60)))
        return self.floats(top[group]), top

    def sums(self, group: Indices | Ints, count: int) -> Scaled:
        """The sum of the entries in each of `count` groups."""
        values, top = self._aligned(group, count)
        totals = sums_at(group, values, count)
        return Scaled(totals, top * (totals != 0))

    def shares(self, group: Indices | Ints | None = None) -> Floats:
        """Each entry over the sum of all, or of its group."""
        if group is None:
            values = self.values if self.powers is None else self.floats(int(self.powers.max()))
            return values / float(np.add.reduce(values))
        values = self._aligned(group, int(group.max()) + 1)[0]
        return values / sums_at(group, values)[group]

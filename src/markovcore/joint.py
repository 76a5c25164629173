"""Joint distributions of named variables."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import islice, product
from math import prod
from types import MappingProxyType
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from markovcore._algorithms.distances import distance
from markovcore._core.batches import as_points, as_shares
from markovcore._core.codes import occurrences
from markovcore._core.display import SHOWN, as_html, corner
from markovcore._core.encoding import encode
from markovcore._core.labels import brief
from markovcore._core.limits import require_cells
from markovcore._core.reductions import summed_onto, vector_sums
from markovcore._core.scalars import one_of, whole_number
from markovcore._core.states import States
from markovcore._core.tables import Matrix
from markovcore._core.tuples import Combinations
from markovcore._core.variables import as_columns, as_table
from markovcore._kernels.arrays import Floats
from markovcore.distribution import Distribution
from markovcore.errors import InputError, TooLargeError, UnknownStateError

Names = str | Sequence[str]

# NumPy indexes no more.
_MOST_AXES = 63
# Times this, the product of two tiny chances stays in range.
_LARGE = 2.0**1000
_TOO_MANY = "Use fewer variables, or sequence.Autoregressive with a low order."


class Factor(NamedTuple):
    """The distribution of one variable given others: `table` has an axis for each of `given`,
    then one for `states`."""

    name: str
    states: Sequence[Hashable]
    table: Floats
    given: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return f"<Factor of {brief(self.name)} given {brief(self.given)}>"


class Joint:
    """A table of probabilities with one axis for each named variable. It is immutable.

    >>> day = mc.Joint([[0.56, 0.14], [0.12, 0.18]], {"rain": ["no", "yes"], "late": ["no", "yes"]})
    >>> day.given(late="yes").marginal("rain")
    Distribution({'no': 0.4375, 'yes': 0.5625})
    """

    __slots__ = ("_table", "_variables")

    def __init__(self, table: ArrayLike, variables: Mapping[str, Iterable[Hashable]]) -> None:
        if not isinstance(variables, Mapping):
            raise InputError(f"variables is {brief(variables)}. Map each name to its states.")
        named = {
            name: States.of(states, f"variable {name!r}") for name, states in variables.items()
        }
        probs, shape = as_table(table, named, "table"), tuple(map(len, named.values()))
        if probs.shape != shape or probs.size == 0:
            raise InputError(
                f"table has shape {probs.shape}, and the variables have {shape} states. Give one "
                "axis for each variable, and each at least one state."
            )
        shares = as_shares(probs, tuple(range(probs.ndim)), "table")
        self._adopt(shares.copy() if shares is probs else shares, named)

    def _adopt(self, table: Floats, variables: dict[str, States[Any]]) -> None:
        table.setflags(write=False)
        self._table, self._variables = table, variables

    @staticmethod
    def _wrap(table: Floats, variables: dict[str, States[Any]]) -> Joint:
        made = object.__new__(Joint)
        made._adopt(np.asarray(table), variables)
        return made

    def __reduce__(self) -> tuple[Any, ...]:
        return Joint._wrap, (self._table, self._variables)

    @staticmethod
    def from_samples(rows: Any, names: Sequence[str]) -> Joint:
        """The shares of the combinations in `rows`: tuples in the order of `names`, a 2-D array,
        or mappings or a DataFrame that hold the names.

        >>> mc.Joint.from_samples([("a", 0), ("a", 1), ("b", 1), ("b", 1)], ["x", "y"])["b", 1]
        0.5
        """
        variables: dict[str, States[Any]] = {}
        cells: Any = 0
        for name, column in as_columns(rows, list(States.of(names, "names"))).items():
            variables[name], (found,) = encode({f"variable {name!r}": column})
            if found.min() < 0:
                raise InputError(f"row {found.argmin()} has no value for {name!r}. Drop that row.")
            # Numbers that overflow belong to a table that is refused below.
            cells *= len(variables[name])
            cells += found
        _require_room(shape := tuple(map(len, variables.values())))
        return Joint._wrap(occurrences(cells, prod(shape)).reshape(shape) / len(cells), variables)

    @staticmethod
    def from_factors(factors: Iterable[Factor]) -> Joint:
        """The product of factors, each of which is given only variables that come before it."""
        table, variables = np.ones(()), dict[str, States[Any]]()
        for name, states, values, parents in factors:
            given = [parents] if _is_one(parents) else list(parents)
            if name in variables or len(set(given) & set(variables)) < len(given):
                raise InputError(
                    f"the factor of {name!r} given {list(given)} follows {list(variables)}. Give "
                    "each variable one factor, after those of the variables that it is given."
                )
            variables[name] = States.of(states, f"variable {name!r}")
            axes = [list(variables).index(other) for other in (*given, name)]
            shape = tuple(len(variables[other]) for other in (*given, name))
            values = as_table(values, {n: variables[n] for n in (*given, name)}, "a factor")
            if np.shape(values) != shape:
                raise InputError(
                    f"the factor of {name!r} has shape {np.shape(values)}. Give {shape}."
                )
            _require_room((*table.shape, shape[-1]))
            probs = as_points(values, shape[-1], f"the factor of {name!r}")
            others = [k for k in range(len(variables)) if k not in axes]
            spread = np.expand_dims(probs.transpose(np.argsort(axes).tolist()), tuple(others))
            table = np.multiply(table[..., None], spread, order="C")
        return Joint._wrap(table, variables)

    @staticmethod
    def count_parameters(sizes: Iterable[int], order: int | None = None) -> int:
        """The free parameters if each variable depends on the `order` before it, or on all.

        >>> [mc.Joint.count_parameters([2] * 10, order) for order in (0, 1, None)]
        [10, 19, 1023]
        """
        counts = [whole_number(size, "a size", 1) for size in sizes]
        reach = len(counts) if order is None else whole_number(order, "order")
        total, contexts = 0, 1
        for place, count in enumerate(counts):
            total += contexts * (count - 1)
            contexts = contexts * count // (counts[place - reach] if place >= reach else 1)
        return total

    @property
    def variables(self) -> Mapping[str, States[Hashable]]:
        """The states of each variable, in the order of the axes."""
        return MappingProxyType(self._variables)

    @property
    def table(self) -> Floats:
        """The probabilities, read-only."""
        return self._table.view()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.array(self.table, dtype=dtype, copy=copy)

    def __getitem__(self, labels: Any) -> float:
        """The probability of one label for each variable."""
        labels = (labels,) if len(self._variables) == 1 else labels
        if not isinstance(labels, tuple) or len(labels) != len(self._variables):
            raise InputError(
                f"the index is {brief(labels)}. Give a label for each of {list(self._variables)}."
            )
        return float(
            self._table[tuple(map(States.index, self._variables.values(), labels, strict=True))]
        )

    __iter__ = None

    def __repr__(self) -> str:
        sizes = [f"{brief(name)} ({len(states):,})" for name, states in self._variables.items()]
        return f"<Joint of {', '.join(sizes[:8]) or 'nothing'}{', ...' * (len(sizes) > 8)}>"

    def _repr_html_(self) -> str:
        firsts = islice(
            product(*(states[: SHOWN + 1] for states in self._variables.values())), SHOWN + 1
        )
        rows = dict(zip(firsts, self._table.flat, strict=False))
        cells = corner(list(rows), [None], lambda row, _: rows[row])
        return as_html(repr(self)[1:-1], [["values", "probability"], *cells[1:]])

    def marginal(self, name: str) -> Distribution[Hashable]:
        """The distribution of one variable."""
        (only,) = self._names([name])
        return Distribution._wrap(self._summed([only]), self._variables[only])

    def given(self, evidence: Mapping[str, Hashable] | None = None, /, **more: Hashable) -> Joint:
        """The other variables, given these values: Bayes' rule. Raises if they are impossible."""
        if evidence is not None and not hasattr(evidence, "items"):
            raise InputError(f"evidence is {brief(evidence)}. Give a mapping of names to values.")
        known = more if evidence is None else {**dict(evidence.items()), **more}
        self._names(list(known))
        variables = self._variables.items()
        part = self._table[
            tuple(s.index(known[n]) if n in known else slice(None) for n, s in variables)
        ]
        if (total := part.sum()) == 0:
            raise InputError(
                f"{known} has probability 0, so nothing follows from it. Give other values."
            )
        return Joint._wrap(part / total, {n: s for n, s in variables if n not in known})

    def conditional(
        self, name: str, given: Names, *, impossible: Literal["error", "drop"] = "error"
    ) -> Matrix[Hashable, Hashable]:
        """The distribution of a variable, in one row for each value of `given`.

        With a list of names the rows are tuples. A row of probability 0 is an error, unless
        `impossible="drop"` leaves it out.

        >>> day = mc.Joint([[0.56, 0.14], [0.12, 0.18]], {"rain": "ny", "late": "ny"})
        >>> day.conditional("late", given="rain")["y", "y"]
        0.6
        """
        *parents, _ = names = self._names(given, [name])
        table = self._summed(names).reshape(-1, len(self._variables[name]))
        rows: States[Any] = (
            self._variables[parents[0]]
            if _is_one(given)
            else Combinations(self._variables[parent] for parent in parents)
        )
        totals = vector_sums(table)
        if one_of(impossible, "impossible", ["error", "drop"]) == "error" and not totals.all():
            raise InputError(
                f"{given!r} = {brief(rows[totals.argmin()])} has probability 0, so nothing follows "
                "from it. Pass impossible='drop' to leave such rows out."
            )
        if not totals.all():
            kept = np.flatnonzero(totals)
            table, totals, rows = table[kept], totals[kept], rows.take(kept)
        return Matrix(table / totals[:, None], rows, self._variables[name])

    def factorize(self, order: Sequence[str] | None = None) -> list[Factor]:
        """The chain rule: each variable given all before it, in `order` or that of the axes.

        After an impossible past any distribution would do, and the factor is uniform.
        """
        names = self._names(list(self._variables) if order is None else order)
        if len(names) < len(self._variables):
            raise InputError(f"order is {names}. List each of {list(self._variables)}.")
        table, factors = self._summed(names), []
        while names:
            name, past = names.pop(), vector_sums(table)[..., None]
            probs = table / np.where(past > 0, past, 1)
            probs[past[..., 0] == 0] = 1 / table.shape[-1]
            factors.append(Factor(name, self._variables[name], probs, tuple(names)))
            table = past[..., 0]
        return factors[::-1]

    def is_independent(self, a: Names, b: Names, given: Names | None = None) -> bool:
        """Whether every joint probability is the product that independence asks, within 1e-6 of it.

        This describes the table. It is no statistical test of a table made from samples.
        """
        joint, split = self._against_independence(a, b, given)
        return bool((abs(joint - split) <= 1e-6 * split + 1e-323 * _LARGE).all())

    def mutual_information(self, a: Names, b: Names, given: Names | None = None) -> float:
        """What a tells of b once `given` is known, in nats. Each is a name or a list of names.

        >>> round(mc.Joint(np.eye(2) / 2, {"x": "ab", "y": "ab"}).mutual_information("x", "y"), 4)
        0.6931
        """
        return float(distance(*self._against_independence(a, b, given), "kl")) / _LARGE

    def _against_independence(
        self, a: Names, b: Names, given: Names | None
    ) -> tuple[Floats, Floats]:
        """The joint chances and those that independence asks, both times `_LARGE`."""
        parts = a, b, [] if given is None else given
        sizes = [prod(len(self._variables[name]) for name in self._names(part)) for part in parts]
        joint = self._summed(self._names(*parts)).reshape(sizes) * _LARGE
        context = joint.sum(axis=(0, 1))
        split = joint.sum(axis=1, keepdims=True) * (
            joint.sum(axis=0) / np.where(context, context, 1)
        )
        return joint.ravel(), split.ravel()

    def _names(self, *parts: Any) -> list[str]:
        """The names in each part, which must all be known and different."""
        names = [name for part in parts for name in ([part] if _is_one(part) else part)]
        for name in names:
            if not isinstance(name, Hashable) or name not in self._variables:
                raise UnknownStateError(
                    f"{brief(name)} is not a variable. They are {list(self._variables)}."
                )
            if names.count(name) > 1:
                raise InputError(f"variable {name!r} is named twice. Name each once.")
        return names

    def _summed(self, names: list[str]) -> Floats:
        """The table of these variables alone, with its axes in their order."""
        axes = [list(self._variables).index(name) for name in names]
        table = summed_onto(self._table, axes)
        return np.transpose(table, [sorted(axes).index(axis) for axis in axes])


def _require_room(shape: tuple[int, ...]) -> None:
    require_cells(prod(shape), "the joint table", _TOO_MANY)
    if len(shape) > _MOST_AXES:
        raise TooLargeError(f"there are more than {_MOST_AXES} variables. {_TOO_MANY}")


def _is_one(names: Names) -> bool:
    return isinstance(names, str) or not isinstance(names, Iterable)

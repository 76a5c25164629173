"""How much of the past matters."""

from collections.abc import Hashable, Iterable
from math import prod
from typing import Any, Literal, NamedTuple

import numpy as np

from markovcore._algorithms.counting import window_counts
from markovcore._algorithms.tails import chi_squared_tail
from markovcore._core.codes import ranked_rows
from markovcore._core.limits import require_cells, require_memory
from markovcore._core.scalars import one_of, whole_number
from markovcore._core.sequences import gathered
from markovcore._core.states import States
from markovcore._core.tables import Matrix
from markovcore._kernels.arrays import Floats, Indices, sums_at
from markovcore.errors import InputError


class _Runs(NamedTuple):
    """The distinct runs of labels of one length, and how often each occurs."""

    alphabet: States[Any]
    contents: Indices
    counts: Floats

    def margin(self, part: slice) -> tuple[_Runs, Indices]:
        """The shorter runs in some of the columns, and which of them each of these has."""
        distinct, ranks = ranked_rows(self.contents[:, part], len(self.alphabet))
        return _Runs(self.alphabet, distinct, sums_at(ranks, self.counts)), ranks


def _runs(data: Any, groups: Any, times: Any, length: int) -> _Runs:
    sequences = gathered(data, groups, times).exact()
    pieces = sequences.split()
    if (pieces.ends - pieces.starts()).max(initial=0) < length:
        raise InputError(
            f"the data, taken for {sequences.describe()}, never has {length} labels in a row. "
            "Give longer sequences, or a lower order."
        )
    require_memory(16 * length * len(sequences.codes), f"runs of {length:,}", "Lower the order.")
    contents, counts = window_counts(pieces, length)
    return _Runs(sequences.states, contents, counts.astype(np.float64))


class OrderTest:
    """The result of `order_test`: `statistic`, `dof` and `pvalue`, and the counts behind them.

    The p-value is that of large samples. `is_reliable` says whether the counts are enough for it.
    With rare labels they are not: merge those into one, or use `compare_orders`.
    """

    def __init__(self, runs: _Runs, statistic: str) -> None:
        self._runs = runs
        observed = runs.counts
        (before, heads), (after, tails) = runs.margin(slice(-1)), runs.margin(slice(1, None))
        # The middle of a run ends its head and begins its tail.
        ends, (middle, begins) = before.margin(slice(1, None))[1], after.margin(slice(-1))
        expected = before.counts.take(heads) * (after.counts / middle.counts[begins]).take(tails)
        if statistic == "g":
            value = 2 * (observed * np.log(observed / expected)).sum()
        else:
            value = (np.square(observed - expected) / expected).sum() + (observed - expected).sum()
        rows, columns = np.bincount(ends), np.bincount(begins)
        self.statistic = max(float(value), 0.0)
        self.dof = int((rows - 1) @ (columns - 1))
        self.pvalue = chi_squared_tail(self.statistic, self.dof)
        # Williams (1976): small expected counts add this to the mean of G, and up to six times as
        # much to the variance of Pearson's statistic.
        rarities = (
            sums_at(places, middle.counts[places] / part.counts) - 1
            for places, part in ((ends, before), (begins, after))
        )
        excess = (prod(rarities) / (6 * middle.counts)).sum()
        self.is_reliable = bool(excess < min(self.dof / 20, self.dof**0.5 / 5))

    def _table(self) -> tuple[Floats, Indices]:
        (_, pasts, _), rows = self._runs.margin(slice(-1))
        shape = len(pasts), len(self._runs.alphabet)
        require_cells(
            shape[0] * shape[1], "the table of counts", "Use estimate.count at order + 1."
        )
        table = np.zeros(shape)
        table[rows, self._runs.contents[:, -1]] = self._runs.counts
        return table, pasts

    def _labelled(self, table: Floats, pasts: Indices) -> Matrix[Hashable, Hashable]:
        labels = self._runs.alphabet.array[pasts].tolist()
        rows = tuple(past[0] if len(past) == 1 else tuple(past) for past in labels)
        return Matrix(table, States(rows), self._runs.alphabet)

    @property
    def observed(self) -> Matrix[Hashable, Hashable]:
        """The count of each next label, in a row for each past of order + 1 labels."""
        return self._labelled(*self._table())

    @property
    def expected(self) -> Matrix[Hashable, Hashable]:
        """What `observed` would be on average if the oldest label did not matter."""
        table, pasts = self._table()
        recent, ranks = ranked_rows(pasts[:, 1:], table.shape[1])
        pooled = np.zeros((len(recent), table.shape[1]))
        np.add.at(pooled, ranks, table)
        pooled /= pooled.sum(axis=1, keepdims=True)
        return self._labelled(pooled[ranks] * table.sum(axis=1, keepdims=True), pasts)

    def __repr__(self) -> str:
        doubt = "" if self.is_reliable else "; too few counts for that p-value"
        figures = f"{self.statistic:.6g} on {self.dof:,} degrees, p = {self.pvalue:.3g}"
        return f"<OrderTest: {figures}{doubt}>"


def order_test(
    data: Iterable[Any],
    order: int = 1,
    *,
    statistic: Literal["g", "pearson"] = "g",
    groups: Iterable[Any] | None = None,
    times: Iterable[Any] | None = None,
) -> OrderTest:
    """Test `order` against `order + 1`; order 0 is independence. A small p-value rejects it.

    Data is read as `fit` reads it. The degrees of freedom count only the cells that can occur.

    >>> mc.estimate.order_test("aabb" * 10, statistic="pearson")
    <OrderTest: 38 on 2 degrees, p = 5.6e-09; too few counts for that p-value>
    """
    kind = one_of(statistic, "statistic", ["g", "pearson"])
    return OrderTest(_runs(data, groups, times, whole_number(order, "order") + 2), kind)


def compare_orders(
    data: Iterable[Any],
    max_order: int,
    *,
    groups: Iterable[Any] | None = None,
    times: Iterable[Any] | None = None,
) -> Matrix[int, str]:
    """A row for each order from 0: its `log_likelihood`, `parameters`, `aic` and `bic`.

    The lowest AIC or BIC wins. Every order is scored on the same transitions, those with
    `max_order` labels before them, and has parameters for each past that occurs.

    >>> mc.estimate.compare_orders("aabb" * 10, 3).to_numpy()[:, -1].argmin().item()
    2
    """
    highest = whole_number(max_order, "max_order")
    runs, rows = _runs(data, groups, times, highest + 1), []
    for order in range(highest, -1, -1):
        runs = runs if order == highest else runs.margin(slice(1, None))[0]
        joint, past = runs.counts, runs.margin(slice(-1))[0].counts
        fit = float((joint * np.log(joint)).sum() - (past * np.log(past)).sum())
        size = len(past) * (len(runs.alphabet) - 1)
        rows.append([fit, size, 2 * size - 2 * fit, size * np.log(past.sum()) - 2 * fit])
    columns = States(("log_likelihood", "parameters", "aic", "bic"))
    return Matrix(np.array(rows[::-1]), States(range(highest + 1)), columns)

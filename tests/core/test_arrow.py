"""Columns and tables of Arrow and Polars give what lists and pandas give."""

from datetime import date

import numpy as np
import pandas as pd
import pytest
from support.checks import close, once

import markovcore as mc
from markovcore.estimate import count
from markovcore.sequence import Autoregressive, NGram

pa, pl = pytest.importorskip("pyarrow"), pytest.importorskip("polars")
pytestmark = once
columns = pytest.mark.parametrize(
    "column", [pa.array, lambda items: pa.chunked_array([items]), pl.Series]
)
tables = pytest.mark.parametrize("table", [pa.table, pl.DataFrame])


@columns
def test_a_column_is_read_as_its_values(column):
    labels = ["a", "b", None, "a", "b"]
    assert count(column(labels)) == count(labels)
    assert count("bca", times=column([2, 3, 1])) == count("abc")
    assert count("axby", groups=column(list("uvuv"))) == count([list("ab"), list("xy")])
    assert mc.Distribution([0.25, 0.75], column(["x", "y"]))["y"] == 0.75
    model = NGram.fit([list("abc")])
    assert model.log_prob(column(list("abc"))) == model.log_prob(list("abc"))
    for name in "groups", "times":
        with pytest.raises(mc.InputError, match="missing value at position 2"):
            count("abc", **{name: column([1, 1, None])})


@columns
def test_columns_may_hold_or_be_sequences(column):
    rows = [[0, 1, 1], [1, 0, 1]]
    assert count(column(rows)) == count(list(map(column, rows))) == count(rows)
    close(Autoregressive.fit(column(rows)).log_prob(rows), np.log([0.5, 0.5]))


@tables
def test_the_columns_of_a_table_are_found_by_name(table):
    data = {"a": [2**60, 2**60 + 1], "b": [0.5, 0.5]}
    turned = table(dict(reversed(data.items())))
    close(Autoregressive.fit(table(data)).log_prob(turned), np.log([0.5, 0.5]))
    assert mc.Joint.from_samples(turned, ["a", "b"])[2**60, 0.5] == 0.5
    joint = mc.Joint(table({"v": [0.3, 0.4], "u": [0.1, 0.2]}), {"x": [0, 1], "y": ["u", "v"]})
    close(joint.marginal("y"), [0.3, 0.7])


@tables
def test_a_table_in_the_wrong_place_is_refused(table):
    square = table({"b": [0.9, 0.3], "a": [0.1, 0.7]})
    for call in count, mc.Chain, mc.pagerank, lambda given: count("ab", groups=given):
        with pytest.raises(mc.InputError):
            call(square)


@columns
def test_columns_name_states(column):
    chain = mc.Chain(np.full((3, 3), 1 / 3))
    close(chain.lump([column([0, 1]), column([2])]).stationary(), [2 / 3, 1 / 3])
    with pytest.raises(mc.InputError, match="mask of booleans"):
        chain.hitting_time(column([True, False, False]))


def test_times_with_a_zone():
    times = pd.Series(pd.to_datetime([2, 3, 1], unit="h", utc=True))
    for column in times.astype("timestamp[us, tz=UTC][pyarrow]"), pa.array(times), pl.Series(times):
        assert count("bca", times=column) == count("abc")


@pytest.mark.parametrize("labels", [["a", None, "b"], [1, None, 2]])
def test_a_null_among_categories_is_missing(labels):
    column = pa.chunked_array([pa.array(labels).dictionary_encode()])
    assert count(column) == count(labels)
    with pytest.raises(mc.InputError, match="row 1 has a missing value"):
        Autoregressive.fit(pa.table({"x": column, "y": column}))


@tables
def test_dates_in_a_table_stay_dates(table):
    day = date(2024, 1, 1)
    assert Autoregressive.fit(table({"x": [day], "y": [1]})).log_prob([day, 1]) == 0


def _in_arrow(labels, order):
    return pa.array(pd.Categorical(labels, order, ordered=True))


@pytest.mark.parametrize(
    "ordered",
    [
        _in_arrow,
        lambda labels, order: pa.chunked_array([_in_arrow(labels, order)]),
        lambda labels, order: pd.Series(pd.arrays.ArrowExtensionArray(_in_arrow(labels, order))),
        lambda labels, order: pl.Series(labels, dtype=pl.Enum(order)),
        lambda labels, order: pd.Series(pd.Categorical(labels, order, ordered=True)),
    ],
)
def test_ordered_categories_keep_their_order(ordered):
    def column(*labels):
        return ordered(list(labels), ["low", "unused", "mid", "high"])

    rising = ["low", "mid", "high"]
    assert count(column("high", "low", None, "mid", "low")).states == rising
    assert count([column("high", "mid"), column("mid", "low")]).states == rising
    assert count("cab", times=column("high", "low", "mid")) == count("abc")
    edges = mc.Edges(column("high", "mid"), column("low", "low"))
    assert mc.pagerank(edges).states == rising
    assert mc.Chain(np.eye(3)).lump(column("high", "low", "mid")).states == rising


@pytest.mark.parametrize(
    "column",
    [
        lambda ticks: pl.Series(ticks).cast(pl.Time),
        lambda ticks: pl.Series(ticks).cast(pl.Datetime("ns")),
        lambda ticks: pl.Series(ticks).cast(pl.Datetime("ns", "Europe/Paris")),
        lambda ticks: pl.Series(ticks).cast(pl.Duration("ns")),
        lambda ticks: pa.array(ticks, pa.time64("ns")),
        lambda ticks: pd.Series(pd.arrays.ArrowExtensionArray(pa.array(ticks, pa.time64("ns")))),
    ],
)
def test_nanoseconds_are_never_cut(column):
    assert count("cab", times=column([3, 1, 2])) == count("abc")
    with pytest.raises(mc.InputError, match="missing value at position 1"):
        count("cab", times=column([3, None, 2]))
    with pytest.raises(mc.InputError, match="nanoseconds"):
        count(column([3, 1, 2]))
    assert len(count(column([3000, 1000, None, 2000, 1000])).states) == 3


def test_tables_that_cannot_be_read_by_name_are_refused():
    twice = pa.table([[0], [1]], names=["a", "a"])
    for table in twice, pl.LazyFrame({"a": [0]}), {"a": 0}:
        with pytest.raises(mc.InputError):
            mc.Joint.from_samples(table, ["a"])


def test_columns_that_xarray_holds():
    pytest.importorskip("xarray")
    frame = pd.DataFrame({"s": list("bab"), "t": pd.date_range("2020", periods=3)[::-1]})
    held = frame.convert_dtypes(dtype_backend="pyarrow").to_xarray()
    assert count(held.s, times=held.t) == count("bab")
    ranks = pd.Series(pd.Categorical(list("abc"), list("cab"), ordered=True)).to_xarray()
    assert mc.Distribution.from_samples(ranks).states == list("cab")

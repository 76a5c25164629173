import io
import tracemalloc
from fractions import Fraction

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from support.checks import close

import markovcore as mc

P = np.array([[0.5, 0.5, 0], [0.25, 0, 0.75], [1, 0, 0]])
NAMES = ["c", "a", "b"]
FRAME = pd.DataFrame(P, NAMES, NAMES)
ROWS = {r: {c: p for c, p in row.items() if p} for r, row in FRAME.iterrows()}


def wide_indices(matrix):
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    return matrix


@pytest.mark.parametrize(
    "matrix",
    [
        P.tolist(),
        tuple(map(tuple, P)),
        [[Fraction(p) for p in row] for row in P],
        *(P.astype(kind) for kind in ("f2", "f4", ">f8", np.longdouble, object)),
        np.asfortranarray(P),
        np.repeat(P, 2, axis=1)[:, ::2],
        *(
            sp.coo_array(P).asformat(kind)
            for kind in ("csr", "csc", "coo", "lil", "dok", "dia", "bsr")
        ),
        sp.csr_matrix(P.astype("f4")),
        wide_indices(sp.csr_array(P)),
        sp.csr_array(([0.25, 0.5, 0.25, 0, 0.75, 0.25, 1], [1, 0, 1, 2, 2, 0, 0], [0, 4, 6, 7])),
    ],
)
def test_unlabelled_kinds_give_one_chain(matrix):
    chain = mc.Chain(matrix)
    assert chain.states == range(3)
    assert chain.to_scipy().nnz == 5
    np.testing.assert_array_equal(chain.to_numpy(), P)


@pytest.mark.parametrize(
    "matrix",
    [
        FRAME,
        FRAME[["b", "c", "a"]],
        FRAME.astype("Float64"),
        ROWS,
        dict(FRAME.iterrows()),
        nx.from_pandas_adjacency(FRAME, nx.DiGraph),
        mc.Edges(list("ccaabb"), list("cacbcc"), [0.5, 0.5, 0.25, 0.75, 0.5, 0.5], NAMES),
        mc.Chain(P, NAMES),
    ],
)
def test_labelled_kinds_are_matched_by_label(matrix):
    chain = mc.Chain(matrix)
    assert chain.states == NAMES
    np.testing.assert_array_equal(chain.to_numpy(), P)
    ordered = mc.Chain(matrix, ["a", "b", "c"]).to_pandas()
    np.testing.assert_array_equal(ordered.loc[NAMES, NAMES], P)


@pytest.mark.parametrize("export", ["to_pandas", "to_networkx"])
@pytest.mark.parametrize("labels", [NAMES, [7, -2, 2**70], [(0, 1), (1, 0), (1, 2)], [1, "1", 1.5]])
def test_round_trips_keep_labels(export, labels):
    chain = mc.Chain(getattr(mc.Chain(P, labels), export)())
    assert chain.states == labels
    np.testing.assert_array_equal(chain.to_numpy(), P)


def test_numbered_states_from_csv():
    frame = pd.read_csv(io.StringIO("from,3,1,2\n1,0,1,1\n2,1,1,0\n"), index_col=0)
    for table in frame, frame.T.rename(index=str).T:
        chain = mc.Chain.from_weights(table, dead_ends="absorb")
        assert chain.states == [1, 2, 3]
        assert (chain[1, 2], chain[2, 3], chain[3, 3]) == (0.5, 0.5, 1)


def test_crosstab_with_a_missing_row():
    before, after = pd.Series(list("aab")), pd.Series(list("bca"))
    chain = mc.Chain.from_weights(pd.crosstab(before, after), dead_ends="absorb")
    assert (chain["a", "c"], chain["c", "c"]) == (0.5, 1)
    with pytest.raises(mc.InputError, match="margins"):
        mc.Chain.from_weights(pd.crosstab(before, after, margins=True), dead_ends="absorb")


def test_graphs_count_both_directions_parallel_links_and_loops():
    graph = nx.MultiGraph([(0, 1), (0, 1, {"weight": 2}), (0, 0), (1, 2)])
    close(mc.Chain.from_weights(graph).to_numpy(), [[0.25, 0.75, 0], [0.75, 0, 0.25], [0, 1, 0]])


@pytest.mark.parametrize("convert", [list, np.array, lambda x: np.array(x, float), pd.Series, iter])
@pytest.mark.parametrize("ids", [(5, 3, 9), (10**12, -4, 7)])
def test_edge_labels_are_sorted_and_stay_integers(convert, ids):
    a, b, c = ids
    chain = mc.Chain.from_weights(mc.Edges(convert([a, a, b, c]), convert([b, c, a, a])))
    assert chain.states == sorted(ids)
    assert chain[a, b] == 0.5
    assert chain.simulate(a, 3, rng=0).dtype == np.int64


def corrupt(name, place, value, kind="csr"):
    matrix = sp.coo_array(P).asformat(kind)
    getattr(matrix, name)[place] = value
    return matrix


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (np.full((3, 3), 0.3333), r"row 0 sums to 0\.9999, not 1.*Chain\.from_weights"),
        ([[1, 0], [np.nan, 1]], "row 1, column 0 is NaN"),
        ([[1, 0], [np.inf, 1]], "row 1, column 0 is inf"),
        ([[1.5, -0.5], [0, 1]], r"row 0, column 1 is -0\.5"),
        (np.ma.masked_equal([[1, 0], [0.5, 0.5]], 0), "row 0, column 1 is NaN"),
        (sp.coo_array(([2, -1], ([0, 0], [0, 0]))), "is -1"),
        (P.T, "transpose"),
        ([[1, 0], [1]], "ragged: row 1"),
        ([[1, 0], [0, "1"]], r"'1' at \[1, 1\]"),
        ([[1, 0], [None, 1]], r"None at \[1, 0\]"),
        (P.astype(complex), "real numbers"),
        (P[:2], r"shape \(2, 3\).*not square"),
        ([0.5, 0.5], "not square"),
        ([], "empty"),
        ({}, "empty"),
        (nx.DiGraph(), "empty"),
        (pd.DataFrame(), "empty"),
        (mc.Edges([], []), "empty"),
        ({"a": {"b": 1}}, "'b' is a dead end.*from_weights"),
        ({"a": ["a"]}, "row 'a'.*mapping"),
        ({"a": {"a": "x"}}, "row 'a', column 'a' is 'x'"),
        ({"a": {"a": 10**400}}, "row 'a', column 'a'.*float64's range"),
        (FRAME.replace(0, np.nan), "row 'c', column 'b' is NaN.*fill it with 0"),
        (FRAME.reset_index(), "column 'index' holds text.*index_col=0"),
        (FRAME.reset_index(drop=True), "Label the rows"),
        (pd.DataFrame(P, NAMES), "Label the rows"),
        (pd.DataFrame([[0, 1], [1, 2], [2, 0]]), "not square.*Edges"),
        (FRAME.astype(complex), "column 'c' holds"),
        ({0: {"0": 1}}, "row 0 and a column '0'"),
        (nx.MultiDiGraph([(0, 0, {"weight": None})]), "is None"),
        (FRAME.set_axis(list("aab")), "'a' twice"),
        (corrupt("indices", 2, 3), "index 3 at stored entry 2"),
        (corrupt("indices", 2, -1, "csc"), "index -1"),
        (corrupt("col", 0, 7, "coo"), "index 7"),
        (corrupt("indices", 0, 9, "bsr"), "index 9"),
        (corrupt("indptr", 1, 5), "indptr"),
        (corrupt("indptr", 3, 50), "indptr"),
    ],
)
def test_bad_matrices_name_the_place(matrix, message):
    with pytest.raises(mc.InputError, match=message):
        mc.Chain(matrix)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: mc.Chain(P, "aba"), "'a' twice, at positions 0 and 2"),
        (lambda: mc.Chain(P, "ab"), "2 states for 3 rows"),
        (lambda: mc.Chain(P, [[0], [1], [2]]), "not hashable"),
        (lambda: mc.Chain(P, [0, np.nan, 1]), "missing value nan"),
        (lambda: mc.Chain(P, {1, 2, 3}), "no order"),
        (lambda: mc.Edges([0, 1], [0]), "2 sources, 1 targets"),
        (lambda: mc.Edges([0, np.nan], [0, 1]), "sources has a missing value at position 1"),
        (lambda: mc.Chain.from_weights(P, dead_ends="skip"), "'absorb'"),
    ],
)
def test_bad_labels(make, message):
    with pytest.raises(mc.InputError, match=message):
        make()


def test_states_must_cover_a_labelled_matrix():
    with pytest.raises(mc.UnknownStateError, match="'c' in the matrix"):
        mc.Chain(ROWS, ["a", "b"])


def test_the_callers_arrays_are_copied():
    matrix = sp.csr_array(P)
    chain = mc.Chain(matrix)
    matrix.data[:], matrix.indices[:] = 0, 0
    chain.to_scipy().data[:] = 0
    np.testing.assert_array_equal(chain.to_numpy(), P)


def test_rounded_rows_are_rescaled_once():
    chain = mc.Chain(np.full((3, 3), 0.33333))
    close(chain.to_numpy(), np.full((3, 3), 1 / 3))
    noisy = mc.Chain.from_weights(np.random.default_rng(0).random((300, 300)))
    np.testing.assert_array_equal(mc.Chain(noisy.to_numpy()).to_numpy(), noisy.to_numpy())


def test_weights_of_any_size():
    chain = mc.Chain.from_weights([[1e308, 1e308, 0], [5e-324, 0, 5e-324], [1e-300, 1e300, 0]])
    close(chain.to_numpy(), [[0.5, 0.5, 0], [0.5, 0, 0.5], [0, 1, 0]])
    assert chain.to_scipy().nnz == 5


def test_dead_end_choices():
    links = {"a": {"a": 1, "b": 1}, "b": {"c": 1}}
    with pytest.raises(mc.InputError, match=r"'c' is a dead end.*'absorb'.*'uniform'.*'drop'"):
        mc.Chain.from_weights(links)
    close(mc.Chain.from_weights(links, dead_ends="absorb").to_numpy()[2], [0, 0, 1])
    close(mc.Chain.from_weights(links, dead_ends="uniform").to_numpy()[2], [1 / 3] * 3)
    dropped = mc.Chain.from_weights(links, dead_ends="drop")
    assert (dropped.states, dropped["a", "a"]) == (["a"], 1)
    with pytest.raises(mc.InputError, match="leaves no state"):
        mc.Chain.from_weights(mc.Edges([0], [1]), dead_ends="drop")
    with pytest.raises(mc.TooLargeError, match="pagerank"):
        mc.Chain.from_weights(sp.csr_array((20_000, 20_000)), dead_ends="uniform")


@pytest.mark.parametrize("last", ["summer", "allergy", "All"])
def test_a_state_named_like_a_total_is_kept(last):
    labels, matrix = ["winter", "spring", last], [[0.25, 0.25, 0.5]] * 3
    chain = mc.Chain(pd.DataFrame(matrix, labels, labels))
    assert list(chain.states) == labels
    close(chain.to_numpy(), matrix)


@pytest.mark.parametrize("form", [dict, pd.Series, mc.Distribution])
def test_a_list_of_labelled_rows_is_matched_by_label(form):
    rows = [form({"a": 0.9, "b": 0.1}), form({"b": 0.8, "a": 0.2})]
    close(mc.Chain(rows, "ab").to_numpy(), [[0.9, 0.1], [0.2, 0.8]])
    with pytest.raises(mc.InputError, match="dict from each state to its row"):
        mc.Chain(rows)


def test_tables_that_only_seem_to_be_matrices_are_refused():
    links = pd.DataFrame({"s": list("aab"), "t": list("bab"), "w": [1, 2, 7]})
    with pytest.raises(mc.InputError, match="droplevel"):
        mc.pagerank(links.groupby(["s", "t"]).sum().unstack(fill_value=0))
    with pytest.raises(mc.InputError, match="the graph itself"):
        mc.pagerank(nx.DiGraph([(0, 1), (0, 2)]).edges)
    with pytest.raises(mc.InputError, match="same index in different orders"):
        mc.Edges(links.s, links.t, links.w.sort_values(ascending=False))
    close(mc.pagerank(mc.Edges(links.t[:-1], links.t[1:])), [0.5, 0.5], 1e-9)
    with pytest.raises(mc.InputError):
        mc.Distribution(sp.dok_array(np.array([0.5, 0, 0.5])))


def test_parallel_weights_of_a_small_type_do_not_wrap():
    graph = nx.MultiDiGraph()
    graph.add_weighted_edges_from((a, b, np.uint8(200)) for a, b in ["xx", "xy", "xy", "yx"])
    close(mc.Chain.from_weights(graph)["x", "y"], 2 / 3)


def test_edges_between_very_many_dates():
    days = np.arange(60).astype("M8[D]")
    chain = mc.Chain.from_weights(mc.Edges(days, np.roll(days, -1)))
    assert (len(chain), chain[days[59], days[0]]) == (60, 1)


def test_xarray_is_matched_by_its_coordinates():
    xr = pytest.importorskip("xarray")
    table = xr.DataArray([[0.1, 0.9], [0.8, 0.2]], coords={"f": ["a", "b"], "t": ["b", "a"]})
    close((chain := mc.Chain(table)).to_numpy(), [[0.9, 0.1], [0.2, 0.8]])
    close(chain.step(xr.DataArray([1.0, 0.0], coords={"s": ["b", "a"]})), [0.2, 0.8])
    close(chain.log_prob(xr.DataArray(["a", "b"])), np.log(0.1))
    close(mc.Joint(table.T / 2, {"f": "ab", "t": "ab"}).table, chain.to_numpy() / 2)
    with pytest.raises(mc.InputError, match="named axes"):
        mc.Joint(xr.DataArray(np.ones((1, 1, 1)), dims=list("zyx")), dict.fromkeys("xyz", "a"))


def test_rows_with_default_labels_or_names_of_their_own():
    close(mc.Chain([pd.Series(row) for row in P], NAMES).to_numpy(), P)
    close(mc.Chain([mc.Distribution(P[0]), *P[1:]], NAMES).to_numpy(), P)
    close(mc.Chain([FRAME.loc[name] for name in "abc"], NAMES).to_numpy(), P)
    with pytest.raises(mc.InputError, match="dict from each state"):
        mc.Chain([P[0], P[1], FRAME.loc["b"][::-1]], NAMES)


def test_series_in_the_same_order_pair_up_whatever_their_indexes():
    log = pd.Series(list("abab"), [0, 0, 1, 1])
    close(mc.Chain.from_weights(mc.Edges(log[:-1], log[1:])).to_numpy(), [[0, 1], [1, 0]])
    for index in pd.Index([0, 1], dtype="Int64"), pd.MultiIndex.from_tuples([(0, 1), (0, 2)]):
        edges = mc.Edges(pd.Series(["a", "b"], index), pd.Series(["b", "a"]))
        close(mc.Chain(edges).to_numpy(), [[0, 1], [1, 0]])


def test_a_labelled_data_array_serves_as_a_series():
    xr = pytest.importorskip("xarray")
    turned = xr.DataArray([0.2, 0.8], coords={"s": ["b", "a"]})
    close(mc.mixture([turned, turned[::-1]]), [0.2, 0.8])
    close(mc.Distribution({"a": 0.8, "c": 0.2}).distance(turned), 0.2)
    close((chain := mc.Chain([turned, turned], "ab")).to_numpy(), [[0.8, 0.2]] * 2)
    close(chain.lump(xr.DataArray(["B", "A"], turned.coords)).stationary(), [0.8, 0.2])
    assert mc.mcmc.metropolis_chain(turned, np.eye(2)).states == ["b", "a"]
    assert len(mc.Chain(xr.DataArray(np.eye(2)))) == 2


def test_a_sparse_frame_stays_sparse():
    sp = pytest.importorskip("scipy.sparse")
    n = 3000
    ring = sp.csr_array((np.ones(n), (np.arange(n), (np.arange(n) + 1) % n)))
    frame = pd.DataFrame.sparse.from_spmatrix(ring).iloc[:, ::-1]
    tracemalloc.start()
    chain = mc.Chain(frame)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (chain.to_scipy() != ring).nnz == 0
    assert peak < n * n
    counts = pd.DataFrame({"b": [3, 0], "end": [1, 2]}, ["a", "b"])
    ours, full = (
        mc.Chain.from_weights(given, dead_ends="absorb").to_pandas()
        for given in (counts.astype(pd.SparseDtype(int, 0)), counts)
    )
    assert ours.equals(full)


def from_csv(text, **keywords):
    return pd.read_csv(io.StringIO(text), index_col=0, **keywords)


def test_totals_are_noticed_when_rounded_or_normalised():
    before, after = pd.Series(list("aabb")), pd.Series(list("abaa"))
    for table in (
        from_csv(",a,b,c,Total\na,33,33,33,100\nb,50,50,0,100\nc,0,0,100,100\nTotal,28,28,44,100"),
        pd.crosstab(before, after, margins=True, normalize="columns"),
        pd.crosstab(before, after, margins=True, normalize="index", margins_name="Total"),
    ):
        with pytest.raises(mc.InputError, match="holds totals"):
            mc.pagerank(table)
    doses = from_csv(",Few,Some,All\nFew,5,3,2\nSome,1,5,4")
    assert mc.Chain.from_weights(doses, dead_ends="absorb")["Some", "All"] == 0.4


def test_a_header_is_matched_despite_padding_and_to_dates():
    chain = mc.Chain.from_weights(
        from_csv("x, b, a, c\na , 7, 3, 0\nb , 5, 4, 1"), dead_ends="absorb"
    )
    assert (chain.states, chain["a", "b"]) == (["a", "b", "c"], 0.7)
    tokens = pd.DataFrame([[1, 1, 2], [1, 0, 0]], ["a", "b"], ["a", "b", " a"])
    assert mc.Chain.from_weights(tokens, dead_ends="absorb")["a", " a"] == 0.5
    rows = "\n2020-01-01,1,3\n2020-01-02,3,4"
    days = mc.Chain.from_weights(from_csv(",2020-01-02,2020-01-01" + rows, parse_dates=True))
    assert days.to_numpy()[0].tolist() == [0.75, 0.25]
    with pytest.raises(mc.InputError, match="Label the rows and the columns alike"):
        mc.pagerank(from_csv(",1 Jan,2 Jan" + rows, parse_dates=True))


def test_rows_that_are_not_labelled_as_the_header_are_refused():
    grades = pd.DataFrame([[9, 1, 1], [2, 8, 1]], ["AA", "B"], ["AA", "B", "D"])
    for table in (
        pd.read_csv(io.StringIO("1,2\n8,2\n0,1")),
        pd.read_csv(io.StringIO("from,0,1\n0,8,2\n1,0,1")),
        grades.add_prefix("to_"),
        grades.rename(columns=str.lower),
    ):
        with pytest.raises(mc.InputError, match="Label the rows and the columns alike"):
            mc.Chain.from_weights(table, dead_ends="absorb")
    assert len(mc.pagerank(grades.set_axis(["ann", "bo"]))) == 5
    with pytest.raises(mc.InputError, match="'-' in row 'B'"):
        mc.pagerank(grades.replace(2, "-"))


def test_edges_whose_ends_are_numbers_and_their_text_are_refused():
    with pytest.raises(mc.InputError, match="a row 2 and a column '2'"):
        mc.Edges([1, 2], ["2", "exit"])
    assert len(mc.pagerank(mc.Edges([1, "1"], ["1", 1]))) == 2
    assert len(mc.pagerank(mc.Edges([1], ["1"], states=[1, "1"]))) == 2


def test_a_column_may_hold_the_rows():
    rows = pd.Series([np.array([1.0, 3]), np.array([1.0, 1])])
    assert mc.Chain.from_weights(rows)[0, 1] == 0.75
    close(mc.logits.softmax(rows)[1], [0.5, 0.5])
    with pytest.raises(mc.InputError, match=r"at \[1\]"):
        mc.logits.softmax(pd.Series([1.0, np.ones(2)]))


@pytest.mark.parametrize(
    ("rows", "columns"),
    [
        ([0, 1, 2], [1, 2]),
        ([0, 1], ["end", 0, 1]),
        ([0, 1], [1, 2]),
        (["Start", "Sum"], ["Done", "Fail"]),
        (["a", "b"], ["Paid", "Bad debt"]),
        ([0.5, 1.5], ["win", "lose"]),
        (["ok", "minor"], ["ok", "minor", "total loss"]),
    ],
)
def test_sides_that_merely_differ_give_their_union(rows, columns):
    counts = np.array([[40, 10, 49], [20, 30, 51], [1, 2, 4]])[: len(rows), : len(columns)]
    chain = mc.Chain.from_weights(pd.DataFrame(counts, rows, columns), dead_ends="absorb")
    assert set(chain.states) == {*rows, *columns}
    close(chain[rows[0], columns[0]], 40 / counts[0].sum())

import pickle
import tracemalloc
import warnings
from collections import Counter
from datetime import datetime, timedelta, tzinfo
from functools import partial

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from hypothesis import given, strategies as st
from support.checks import close, digits, once, random_matrix

import markovcore as mc
from markovcore.estimate import Counts, bootstrap, count

ragged = st.lists(
    st.lists(st.sampled_from(["a", "b", "c", "z", None]), max_size=9), min_size=1, max_size=6
)


def entries(table):
    stored = table.to_scipy().tocoo() if len(table) else None
    return (
        {}
        if stored is None
        else {
            (table.states[r], table.states[c]): v
            for r, c, v in zip(stored.row, stored.col, stored.data, strict=True)
        }
    )


@given(
    ragged,
    st.integers(1, 3),
    st.integers(1, 3),
    st.sampled_from([None, "end"]),
    st.sampled_from([None, "zcba"]),
)
def test_counts_follow_the_definition_and_add_up(sequences, order, lag, end, states):
    keywords = {"order": order, "lag": lag, "end": end, "states": states}
    expected = Counter()
    for sequence in sequences:
        padded = sequence + [end] * (order + lag - 1) * bool(end and sequence)
        for t in range(len(padded) - order - lag + 1):
            run = tuple(padded[t : t + order + lag])
            if None not in run:
                expected[(run[:order], run[lag:]) if order > 1 else (run[0], run[-1])] += 1
    whole = count(sequences, **keywords)
    assert entries(whole) == expected
    assert sum(count([sequence], **keywords) for sequence in sequences[::-1]) == whole
    assert pickle.loads(pickle.dumps(count(iter(sequences), **keywords))) == whole


@pytest.mark.parametrize("end", [None, 9])
@pytest.mark.parametrize("order", [2, 3, 4])
def test_long_data_of_a_higher_order_gives_the_sum_of_its_short_parts(order, end):
    """The whole is counted in one table of all runs, which no part is long enough for."""
    rng = np.random.default_rng(order)
    labels = np.array([3, 5, None])
    sequences = [
        rng.choice(labels, k, p=[0.6, 0.3, 0.1]).tolist() for k in rng.integers(9, size=600)
    ]
    sequences.append([7] * order)
    whole = count(sequences, order=order, end=end)
    parts = sum(count([sequence], order=order, end=end) for sequence in sequences)
    assert whole == parts
    assert whole.states == parts.states
    close(*(mc.fit(found, dead_ends="absorb").initial for found in (whole, parts)))


@pytest.mark.parametrize(
    ("n", "size"), [(5, 400_000), (3000, 400_000), (150_000, 300_000), (900, 1000)]
)
@pytest.mark.parametrize("dtype", ["i8", "i4", "f8"])
def test_large_integer_data(n, size, dtype):
    x = (np.random.default_rng(0).integers(n, size=size) * 2 - 1).astype(dtype)
    pieces = np.split(x, [7, 7, 8, size // 2])
    pairs = np.concatenate([piece[:-2] * 1e6 + piece[2:] for piece in pieces])
    counts = count(pieces, lag=2)
    stored, labels = counts.to_scipy().tocoo(), np.asarray(counts.states)
    np.testing.assert_array_equal(labels, np.unique(x))
    np.testing.assert_array_equal(
        [labels[stored.row] * 1e6 + labels[stored.col], stored.data],
        np.unique(pairs, return_counts=True),
    )


@pytest.mark.parametrize(
    "data",
    [
        [list("aaa"), list("bbb")],
        np.array([list("aaa"), list("bbb")]),
        pd.Series([list("aaa"), list("bbb")]),
        *(["a", "a", gap, "b", "b"] for gap in (None, np.nan, pd.NA, pd.NaT)),
        *(
            pd.Series(["a", "a", None, "b", "b"], dtype=kind)
            for kind in ("string", object, pd.CategoricalDtype(list("xba")))
        ),
        *(pd.Series([1, 1, None, 2, 2], dtype=kind) for kind in ("Int64", "Float32", float)),
        np.ma.masked_equal([1, 1, 0, 2, 2], 0),
    ],
)
def test_nothing_is_counted_across_a_boundary_or_a_gap(data):
    chain = mc.fit(data)
    assert chain.states in (["a", "b"], [1, 2])
    assert type(chain.states[0]) in (str, int)
    close(chain.to_numpy(), np.eye(2))


@pytest.mark.parametrize(
    "clock",
    [
        np.array,
        lambda t: [k / 7 for k in t],
        lambda t: np.array(t) / 7,
        lambda t: pd.Series(pd.to_datetime(t, unit="D", utc=True)),
        lambda t: np.array(t, "M8[D]"),
        lambda t: [f"2020-01-{k:02}" for k in t],
    ],
)
def test_event_logs_are_sorted_and_ties_keep_their_order(clock):
    pages, users, times = list("cxbay"), [1, 2, 1, 1, 2], [10, 5, 9, 9, 4]
    assert count(pages, groups=users, times=clock(times)) == count([list("bac"), list("yx")])
    assert count(pages, groups=users) == count([list("cba"), list("xy")])


@pytest.mark.parametrize(
    ("data", "keywords", "message"),
    [
        ("abac", {}, "'c' is a dead end"),
        ([], {}, "one sequence of 0 labels"),
        (["a b a"], {}, "one sequence of 1 labels"),
        ([["a"], ["b"]], {}, "2 sequences, the longest of 1"),
        ([["a", "b"], "c"], {}, "position 1"),
        (pd.DataFrame({"page": [1, 1]}), {}, "groups="),
        ("aba", {"groups": [1, 1]}, "groups has 2 entries and data has 3"),
        ("aba", {"groups": [1, None, 1]}, "missing value at position 1"),
        ("aba", {"times": ["9/1/20", "10/1/20", "11/1/20"]}, "not certain"),
        (pd.Series([1, 1]), {"times": pd.Series([1, 2], [1, 0])}, "different indexes"),
        ("aba", {"end": "b"}, "inside a sequence"),
        ("aabb", {"reversible": True}, "never returns to 'a'"),
        ("abab", {"order": 2, "reversible": True}, "cannot run backward"),
        (np.array([[1, 1], [1, np.nan]]), {"end": 0}, "stop early"),
        ("aba", {"order": 0}, "order"),
        ("aba", {"prior": -1}, "prior"),
        (count("aba"), {"lag": 2}, "to count instead"),
    ],
)
def test_refusals(data, keywords, message):
    with pytest.raises(mc.InputError, match=message):
        mc.fit(data, **keywords)


def test_a_label_outside_the_states():
    with pytest.raises(mc.UnknownStateError, match="'b' in the data"):
        mc.fit("aba", states=["a"])
    with pytest.raises(mc.InputError, match="same way"):
        count("aba") + count("aba", lag=2)


def test_options_say_what_they_drop():
    chain = mc.fit("xababcd", dead_ends="drop")
    assert (chain.states, chain.dropped, chain["b", "a"], chain.initial["x"]) == (
        list("abx"),
        list("cd"),
        1,
        1,
    )
    chain = pickle.loads(pickle.dumps(mc.fit("xababcd", largest_class=True)))
    assert (chain.states, chain.dropped, chain.counts["a", "b"]) == (list("ab"), list("cdx"), 2)
    assert chain.log_likelihood("xababcd") == chain.log_likelihood() == 0
    assert mc.fit("aba").dropped == []


def test_priors_and_ends():
    close(
        mc.fit("aab", prior=1, states="abc").to_numpy(), [[0.4, 0.4, 0.2], [1 / 3] * 3, [1 / 3] * 3]
    )
    close(mc.fit([["a", "a"]], prior=1, end="z").to_numpy(), [[0.5, 0.5], [0, 1]])
    pairs = mc.fit("aaab", order=2, prior=1)
    close(pairs.to_numpy(), [[0.5, 0.5, 0, 0], [0, 0, 0.5, 0.5]] * 2)
    assert pairs.intervals().upper[("a", "a"), ("b", "b")] == 0
    assert mc.fit("aab", order=2, prior=1, end="z").classes()[-1].states == [("z", "z")]
    close(mc.fit([list("ab"), list("abab")], end="end").hitting_time("end")["a"], 3)
    with pytest.raises(mc.TooLargeError, match="without a prior"):
        mc.fit(np.arange(20_000), prior=1)


def test_log_likelihood_of_new_data():
    chain = mc.fit(Counts([[1, 3], [2, 0]], "ab"))
    close(chain.log_likelihood(), np.log(0.25 * 0.75**3))
    close(chain.log_likelihood([list("ba"), list("aab")]), np.log(0.25 * 0.75))
    assert chain.log_likelihood("bb") == mc.fit("ababa", order=2).log_likelihood("aab") == -np.inf
    with pytest.raises(mc.UnknownStateError, match="'c'"):
        chain.log_likelihood("ac")


@once
def test_a_stream_is_read_in_bounded_memory():
    def stream():
        buffer, rng = np.empty(10_000, int), np.random.default_rng(0)
        for _ in range(1000):
            buffer[:] = rng.integers(9, size=len(buffer))
            yield buffer

    tracemalloc.start()
    counts = count(stream())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 35e6
    assert counts == count([piece.copy() for piece in stream()])


def test_the_reversible_estimate():
    # The figures are those of deeptime 0.5's MaximumLikelihoodMSM on the same counts.
    chain = mc.fit(Counts([[10, 1, 4], [3, 0, 2], [0, 6, 9]]), reversible=True)
    digits(
        chain.to_numpy(),
        [
            [0.6666667, 0.1730081, 0.1603252],
            [0.2809756, 0.0, 0.7190244],
            [0.1063415, 0.2936585, 0.6],
        ],
        7,
    )
    # Counts on a line are reversible as they stand, however far from equilibrium.
    line = np.diag(np.full(299, 900), 1) + np.diag(np.full(299, 2), -1) + np.eye(300)
    close(
        mc.fit(Counts(line), reversible=True).to_numpy(), line / line.sum(1, keepdims=True), 1e-10
    )


def test_intervals_are_those_of_clopper_and_pearson():
    table = np.array([[0, 1, 9], [3, 4000, 2e6], [3e6, 5e6, 70]])
    lower, upper = mc.fit(Counts(table)).intervals(0.9)
    rest = table.sum(axis=1, keepdims=True) - table
    close(lower, np.nan_to_num(scipy.stats.beta.ppf(0.05, table, rest + 1)), 1e-6)
    close(upper, scipy.stats.beta.ppf(0.95, table + 1, rest), 1e-6)


@pytest.mark.parametrize(
    ("matrix", "lag"), [([[0.998, 0.002], [0.5, 0.5]], 1), ([[0.98, 0.02], [0.02, 0.98]], 20)]
)
def test_intervals_keep_their_coverage(matrix, lag):
    chain, covered = mc.Chain(matrix), 0
    for path in chain.simulate(0, 400 * lag**0.5 // 1, walkers=200, rng=0):
        lower, upper = mc.fit(path, lag=lag, states=[0, 1], dead_ends="absorb").intervals()
        covered += lower[0, 1] <= chain.power(lag)[0, 1] <= upper[0, 1]
    # Wald's interval covers about half of the first, and ignoring the overlap half of the second.
    assert covered >= 185


def test_intervals_of_a_large_chain_stay_sparse():
    lower, upper = mc.fit(np.arange(100_001) % 50_000).intervals()
    close(
        [lower[5, 6], lower[5, 7], upper[5, 6], upper[5, 7]],
        [0.025**0.5, 0, 1, 1 - 0.025**0.5],
        1e-7,
    )


def test_the_bootstrap_matches_the_spread_of_fits():
    chain = mc.Chain(random_matrix(3))
    runs = chain.simulate(0, 30, walkers=200 * 100, rng=0).reshape(200, 100, 31)
    spread = np.std([mc.fit(run, lag=2).stationary().probs for run in runs], axis=0)
    values = bootstrap(
        lambda fitted: fitted.stationary(), runs[0], 300, lag=2, states=[0, 1, 2], rng=0
    )
    close(values.std(axis=0), spread, 0.25)


def test_a_bootstrap_survives_rare_states():
    data = [list("abab")] * 9 + [["a", "c", "a", None, "b", "a"]]
    assert np.isfinite(bootstrap(lambda c: c.stationary()["c"], data, 30, rng=0)).all()
    assert bootstrap(lambda c: c.counts["c", "a"], data, 30, rng=0).min() == 0
    assert bootstrap(lambda c: c.stationary()["c"], data, 30, rng=0, reversible=True).min() < 1e-9
    assert np.isnan(
        bootstrap(lambda c: c.stationary(), data, 30, rng=0, largest_class=True)[:, 2]
    ).any()
    with pytest.raises(mc.InputError, match="several sequences"):
        bootstrap(len, "abab")


def test_onboarding(data):
    log = pd.read_csv(data / "onboarding.csv")
    chain = mc.fit(log.page, groups=log.user, times=log.time, dead_ends="absorb")
    start = "onboarding_welcome_screen"
    assert chain.counts.to_numpy().sum() == 26_804
    digits(chain.hitting_probability("passed")[start], 0.601456, 6)
    digits(chain.hitting_time(["passed", "lost"])[start], 6.505825, 6)


def test_momentum_is_a_chain_only_with_its_velocity():
    def descend(state):
        theta, v = state
        v = round(0.9 * v + theta, 6)
        return {(round(theta - 0.1 * v, 6), v): 1}

    starts = [(1, 2), (1, -2)]
    chain = mc.Chain.from_weights({state: descend(state) for state in starts}, dead_ends="absorb")
    assert [chain.step(state).mode()[0] for state in starts] == [0.72, 1.08]
    with pytest.raises(mc.InputError, match=r"\(1, 2\) and \(1, -2\) are both in group 1"):
        chain.lump(lambda state: state[0])


@once
def test_the_reversible_estimate_against_deeptime():
    with warnings.catch_warnings(action="ignore"):
        estimator = pytest.importorskip("deeptime.markov.msm").MaximumLikelihoodMSM(maxerr=1e-14)
    paths = mc.Chain(random_matrix(40, 0.2)).simulate(0, 15, walkers=300, rng=0)
    chain = mc.fit(paths, reversible=True, largest_class=True)
    theirs = estimator.fit_from_counts(chain.counts.to_numpy()).fetch_model()
    close(chain.to_numpy(), theirs.transition_matrix, 1e-9, 1e-15)


def test_an_end_that_the_data_holds_already():
    assert count([["a", "E", None], ["a", "b", "E", "E"]], end="E") == count(
        [["a"], ["a", "b"]], end="E"
    )
    assert mc.fit("abab", end="E", order=2, lag=2, prior=1)[("a", "E"), ("E", "E")] == 1


def test_orders_that_a_column_brings():
    levels = pd.Series(pd.Categorical(["hi", "lo", "hi"], ["lo", "mid", "hi"], ordered=True))
    assert mc.fit(levels, end="end").states == ["lo", "hi", "end"]
    assert count("bac", times=levels) == count("abc")
    assert count("ba", times=[f"2020-01-01T00:00:00.00000000{k}Z" for k in (2, 1)]) == count("ab")


@pytest.mark.parametrize(("successes", "trials"), [(3, 1e12), (999_999, 1e12), (5e6, 2e7)])
def test_intervals_keep_their_digits_at_huge_counts(successes, trials):
    from scipy.stats import beta

    lower, upper = mc.fit(mc.estimate.Counts([[trials - successes, successes], [1, 1]])).intervals()
    failures = trials - successes
    truth = beta.ppf(0.025, successes, failures + 1), beta.isf(0.025, successes + 1, failures)
    close([lower[0, 1], upper[0, 1]], truth, 1e-8)


@pytest.mark.parametrize("count_", [8e307, 1e308])
def test_intervals_refuse_counts_at_the_end_of_the_range(count_):
    with pytest.raises(mc.InputError, match="counts from 1 add up to over 1e300"):
        mc.fit(mc.estimate.Counts([[3, 4], [count_, count_]])).intervals()


def test_a_multi_index_is_a_sequence_of_tuples():
    assert mc.fit(pd.MultiIndex.from_arrays([[0, 1, 0], [2, 3, 2]]))[(0, 2), (1, 3)] == 1


def test_a_series_of_lists_after_a_gap_is_refused():
    with pytest.raises(mc.InputError, match=r"cannot be a label.*none missing"):
        mc.fit(pd.Series([None, [0, 1], [1, 0]]))


def test_several_columns_of_groups_are_refused_with_the_remedy():
    with pytest.raises(mc.InputError, match="zip"):
        mc.fit("ab", groups=[pd.Series([1, 1]), pd.Series([2, 2])])


@pytest.mark.parametrize("form", [list, iter, zip, partial(pd.Series, dtype=object)])
def test_times_are_in_order_when_the_clocks_go_back(form):
    class Autumn(tzinfo):
        def utcoffset(self, moment):
            return timedelta(hours=2 - moment.fold)

    zone, clock = Autumn(), [(30, 1), (45, 0), (30, 0), (5, 1)]
    times = [datetime(2024, 10, 27, 2, minute, tzinfo=zone, fold=fold) for minute, fold in clock]
    counts = mc.estimate.count(list("dbac"), times=form(times))
    assert np.array_equal(counts.to_numpy(), np.eye(4, k=1))


def test_a_bootstrap_of_a_table_matches_its_rows_too():
    data = [list("bcbbccb")] * 5 + [list("bab"), list("ab"), list("ac")]
    tables = mc.estimate.bootstrap(lambda c: c.to_pandas(), data, 40, rng=0, largest_class=True)
    dropped = np.isnan(tables[:, 0]).all(axis=1)
    assert 0 < dropped.sum() < 40
    close(np.nansum(tables[:, 1:], axis=2), np.ones((40, 2)))


def test_a_prior_on_many_states_leaves_the_end_absorbing():
    walks = np.random.default_rng(0).integers(1, 80, (50, 9))
    weights = mc.estimate.count(walks, end=0).to_numpy() + 0.5
    weights[0] = np.eye(len(weights))[0]
    close(mc.fit(walks, end=0, prior=0.5).to_numpy(), weights / weights.sum(axis=1, keepdims=True))


@pytest.mark.parametrize("form", [list, pd.MultiIndex.from_tuples])
def test_each_part_of_a_time_is_read_as_a_time(form):
    back = ["2024-10-27T02:30+01:00", "2024-10-27T02:45+02:00", "2024-10-27T02:45+02:00"]
    assert count("cba", times=form(list(zip(back, [0, 9, -1], strict=True)))) == count("abc")
    assert count("ba", times=form([(b"2020-01-01", "10:00"), (b"2020-01-01", "09:00")])) == count(
        "ab"
    )
    assert count("ab", times=form([(1, "09:30:00", 1), (1, "09:30", 2)])) == count("ab")
    assert count("ba", times=form([(1, "24:00"), (1, "23:00")])) == count("ab")
    for unclear in [("12/30/2020", 0), ("1/15/2021", 1)], [(2020, "Jan"), (2020, "Feb")]:
        with pytest.raises(mc.InputError, match="order in time is not certain"):
            count("ab", times=form(unclear))


def test_a_missing_part_makes_a_tuple_missing():
    pairs = list(zip([7] * 5, np.array([1, 2, np.nan, 2, np.nan]).tolist(), strict=True))
    close(count(pairs).to_numpy(), [[0, 1], [0, 0]])
    for name in "groups", "times":
        with pytest.raises(mc.InputError, match="missing value at position 2"):
            count("abcde", **{name: [pair[::-1] for pair in pairs]})


def test_many_ordered_categoricals_keep_their_order():
    grades = pd.Series(pd.Categorical(["A", "BB", "AAA"], ["AAA", "A", "BB"], ordered=True))
    counts = count([grades, grades.array[:2]])
    assert (counts.states, counts["A", "BB"], counts["AAA", "A"]) == (["AAA", "A", "BB"], 2, 0)


def test_records_are_times_and_a_bare_clock_is_not():
    assert count("cba", times=np.array([(2, 1), (1, 5), (1, 2)], "i4,i4")) == count("abc")
    for unclear in ["23:50", "00:10"], np.array(5):
        with pytest.raises(mc.InputError, match="times"):
            count("ab", times=unclear)


def test_sequences_may_be_iterators():
    lines, expected = ["010", "110"], count([[0, 1, 0], [1, 1, 0]])
    assert count([map(int, line) for line in lines]) == expected
    assert count(map(int, line) for line in lines) == expected


@pytest.mark.parametrize("order", [["g", "t"], ["t", "g"], ["g"], ["t"], ["x"]])
def test_a_log_in_any_order_gives_the_same_counts(order):
    rng = np.random.default_rng(0)
    log = pd.DataFrame({"g": rng.integers(9, size=300), "t": rng.permutation(300)})
    log["x"] = rng.random(300) < 0.5
    expected = np.zeros((2, 2))
    for _, own in log.sort_values("t").groupby("g"):
        np.add.at(expected, (own.x.to_numpy(int)[:-1], own.x.to_numpy(int)[1:]), 1)
    log = log.sort_values(order)
    fitted = mc.fit(log.x, groups=log.g, times=log.t)
    assert [repr(state) for state in fitted.states] == ["False", "True"]
    assert np.array_equal(fitted.counts.to_numpy(), expected)
    assert fitted.log_prob(log.x) == fitted.log_prob(log.x.tolist())


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
@pytest.mark.parametrize("place", [0, 12_345, -1])
@pytest.mark.parametrize("stray", [5, 2, -1, -2, 14, 17, 18, 19, 2**31 - 1, -(2**31)])
def test_a_rare_label_in_a_long_run_is_counted(dtype, place, stray):
    labels = np.random.default_rng(0).integers(3, 11, 300_000).astype(dtype)
    labels[place] = stray
    states, codes = np.unique(labels, return_inverse=True)
    expected = np.bincount(codes[:-1] * len(states) + codes[1:], minlength=len(states) ** 2)
    counts = mc.estimate.count(labels)
    assert list(counts.states) == states.tolist()
    assert np.array_equal(np.asarray(counts).ravel(), expected)


def test_a_resample_with_another_closed_class_is_named_as_the_cause():
    games = [list("abw"), list("abl"), list("acc"), list("acw")]
    with pytest.raises(mc.InputError, match="another class is closed"):
        mc.estimate.bootstrap(mc.Chain.absorption, games, 50, rng=1, dead_ends="absorb")


def test_a_log_names_ids_that_were_rounded_and_the_time_that_is_none():
    ids = np.array([2**60 + 1] * 2 + [2**60 + 2] * 2)
    assert mc.estimate.count("abcd", groups=ids)["b", "c"] == 0
    with pytest.raises(mc.InputError, match="rounds neighbouring ids"):
        mc.estimate.count("abcd", groups=ids.astype(float))
    with pytest.raises(mc.InputError, match=r"holds \['n/a'\]"):
        mc.estimate.count("abcd", times=["2024-01-01", "n/a", "2024-01-02", "2024-01-03"])


@pytest.mark.parametrize(
    "labels",
    [
        np.array([-(2**63), 2**63 - 1, 5]),
        np.array([0.0, -0.0, 0.5, np.nan, -np.nan]),
        np.array([0.5, np.inf, np.nan], ">f4"),
        np.array(["2020-01-01", "NaT", "1960-05-05"], "M8[D]"),
        np.array(["", "é", "a long label", "a long label."]),
        np.array([b"a", b"a\0b"]),
    ],
)
def test_a_long_array_is_read_as_its_items_would_be(labels):
    data = labels[np.random.default_rng(0).integers(len(labels), size=1400)][::2]
    ours, theirs = (mc.estimate.count(form) for form in (data, tuple(data)))
    assert ours.states == theirs.states
    np.testing.assert_array_equal(ours, theirs)


def test_new_data_is_scored_at_a_higher_order_without_its_dropped_states():
    chain = mc.fit("xyabaabab", order=2, largest_class=True)
    assert ("x", "y") in chain.dropped
    close(chain.log_likelihood("yabaa"), np.log(chain[("b", "a"), ("a", "a")]))
    assert chain.log_likelihood("abba") == -np.inf

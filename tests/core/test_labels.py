import pickle
from collections import Counter

import numpy as np
import pandas as pd
import pytest

import markovcore as mc

MANY = np.random.default_rng(0).permutation(5000) * 3 - 70


@pytest.mark.parametrize(
    "labels",
    [
        range(4),
        range(9, 0, -3),
        MANY,
        np.sort(MANY),
        ["x", "y"],
        [(0, 1), (1, 1)],
        [0.5, 2.0],
        [None, 1],
    ],
)
def test_lookup_and_arrays(labels):
    listed = labels.tolist() if isinstance(labels, np.ndarray) else list(labels)
    states = pickle.loads(pickle.dumps(mc.Distribution.uniform(labels))).states
    assert states == listed == list(states)
    assert [states.index(label) for label in listed] == list(range(len(listed)))
    assert states.positions(np.asarray(states)[::-1]).tolist() == list(range(len(listed)))[::-1]
    assert np.asarray(states).tolist() == listed
    assert not any(stranger in states for stranger in ("z", -1000, 1.25, 2**80, [1], -69))


def test_labels_are_never_positions():
    d = mc.Distribution([0.75, 0.25], [1, 0])
    assert d[0] == d[np.int8(0)] == d[0.0] == 0.25
    with pytest.raises(mc.UnknownStateError):
        d[-1]


def test_times_stay_times():
    days = np.array(["2020-01-01", "2020-01-02"], "M8[ns]")
    assert mc.Distribution([0, 1], days).sample(rng=0) == days[1]
    assert mc.Distribution(pd.Series([0, 1], days)).mode() == pd.Timestamp("2020-01-02")


def test_an_unknown_label_suggests_near_ones():
    with pytest.raises(KeyError, match=r"'sunn' is not a state\. Did you mean 'sun'"):
        mc.Distribution.uniform(["sun", "rain"])["sunn"]
    with pytest.raises(mc.MarkovError, match="Did you mean 1"):
        mc.Distribution.uniform(2)["1"]


def test_results_are_read_only_and_labelled():
    chain = mc.Chain([[0.5, 0.5], [0, 1]], [(0, 0), (0, 1)])
    times, table = chain.hitting_time((0, 1)), chain.evolve((0, 0), 1)
    assert (
        dict(times) == dict(times.items()) == times.to_pandas().to_dict() == {(0, 0): 2, (0, 1): 0}
    )
    assert table.to_pandas().to_dict() == {(0, 0): {0: 1, 1: 0.5}, (0, 1): {0: 0, 1: 0.5}}
    for result in times, table, chain.stationary(), pickle.loads(pickle.dumps(times)):
        with pytest.raises(ValueError, match="read-only"):
            np.asarray(result)[0] = 1
        assert np.array(result).flags.writeable


def test_many_labels_are_found_alike_before_and_after_their_dictionary_is_built():
    labels = [(k, "x") if k % 2 else f"s{k}" for k in range(3000)]
    states = mc.Distribution.uniform(labels).states
    assert [states.index(labels[k]) for k in range(0, 3000, 101)] == list(range(0, 3000, 101))
    for absent in "s1", (2, "x"), (np.ones(2), "x"), ([], "x"):
        assert absent not in mc.Distribution.uniform(labels).states


def test_small_counts_are_not_taken_for_positions():
    assert mc.Chain(np.eye(2), Counter("aab")).states == ["a", "b"]


@pytest.mark.parametrize("kind", ["f8", ">f8", "f4", "M8[D]", ">m8[ns]"])
@pytest.mark.parametrize(("distinct", "unit"), [(5, 1), (5, 0.25), (5000, 0.25)])
def test_a_long_array_has_the_labels_of_its_list(kind, distinct, unit):
    values = ((np.random.default_rng(0).integers(distinct, size=3000) - 2) * unit).astype(kind)
    for call in mc.Distribution.from_samples, mc.estimate.count:
        ours, listed = call(values), call(list(values))
        assert repr(list(ours.states)) == repr(list(listed.states))
        assert np.array_equal(ours.to_pandas(), listed.to_pandas())
    values[[0, 70]] = np.array(np.nan).astype(kind)
    assert mc.estimate.count(values) == mc.estimate.count(list(values))
    with pytest.raises(mc.InputError, match="missing value at position 0"):
        mc.Distribution.from_samples(values)


def test_many_integer_labels_are_matched_in_any_order():
    order = np.random.default_rng(0).permutation(3000)
    plain = mc.Distribution.from_weights(np.arange(3000))
    assert plain.distance(mc.Distribution(plain.probs[order], order)) < 1e-15
    assert plain.distance(mc.Distribution.uniform(order + 3000)) == pytest.approx(1)
    assert np.array_equal(plain.states.positions(order.tolist()), order)
    with pytest.raises(mc.UnknownStateError, match="3000"):
        plain.states.positions((order + 1).tolist())

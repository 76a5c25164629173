"""Calls on arrays never read labelled input by position."""

import numpy as np
import pandas as pd
import pytest
from support.checks import close

import markovcore as mc
from markovcore.joint import Factor

ONE, OTHER = {"a": 0.9, "b": 0.1}, {"b": 0.1, "a": 0.9}


@pytest.mark.parametrize("form", [dict, pd.Series, mc.Distribution])
def test_vectors(form):
    assert mc.Simplex(2).distance(form(ONE), [form(OTHER), form(ONE)]).tolist() == [0, 0]
    assert mc.Joint(form(OTHER), {"x": "ab"})["a"] == 0.9
    assert mc.Joint.from_factors([Factor("x", "ab", form(OTHER))])["a"] == 0.9
    close(mc.logits.expectation_gradient(pd.Series({"a": 0, "b": 0}), form(OTHER)), [0.2, -0.2])


def test_frames_with_their_columns_in_another_order():
    frame = pd.DataFrame({"a": [1, 1, -1], "b": [1, -1, -1], "c": [-1, -1, -1]})
    other = frame[["c", "a", "b"]]
    model = mc.sequence.Autoregressive.fit(frame, prior=0.1)
    close(model.log_prob(other), model.log_prob(frame.to_numpy()))
    magnet = mc.mcmc.Ising({"a": {"b": 1}, "b": {"a": 1}, "c": {}})
    close(magnet.energy(other), [-1, 1, -1])
    for rows in other.to_records(index=False), other.itertuples(), other.to_dict("list"):
        close(mc.Joint.from_samples(rows, ["b", "a"]), [[1 / 3, 1 / 3], [0, 1 / 3]])


def test_a_mapping_is_not_a_list_of_its_keys():
    with pytest.raises(mc.InputError, match="samples"):
        mc.Distribution.from_samples({"a": 3, "b": 1})


def test_scalars_of_a_tensor_library():
    class Scalar:
        ndim = 0

        def item(self):
            return 1

    assert mc.estimate.count([0, Scalar(), Scalar()]) == mc.estimate.count([0, 1, 1])
    model = mc.sequence.NGram.fit(np.array([0, 1, 1]))
    assert model.log_prob([0, Scalar()]) == model.log_prob([0, 1])


def test_coordinates_are_matched_wherever_a_series_is():
    xr = pytest.importorskip("xarray")

    def row(values, labels):
        return xr.DataArray(values, {"to": list(labels)}, "to")

    p, q = row([0.25, 0.75], "ab"), row([0.75, 0.25], "ba")
    assert mc.Simplex(2).distance(p, q) == 0
    assert mc.Simplex(2).distance(xr.concat([p, p], "draw"), q).tolist() == [0, 0]
    assert mc.logits.expectation_gradient(p * 0, row([1, 0], "ba")).tolist() == [-0.25, 0.25]
    with pytest.raises(mc.InputError, match="no coordinates on its axis 'draw'"):
        mc.Chain(xr.concat([p, p], "draw"), "ba")
    with pytest.raises(mc.InputError, match="replace its labels"):
        mc.Vector(p, "ba")
    chain = mc.Chain({"a": p, "b": q})
    assert chain["b", "b"] == 0.75
    assert mc.pagerank(chain, 0.0, restart=row([3, 1], "ba"))["b"] == 0.75
    assert chain.simulate(row(["b", "a"], "xy"), 0, each=True).tolist() == [["b"], ["a"]]


def test_a_vector_keeps_the_labels_of_its_values():
    for given in {"b": 2, "a": 1}, pd.Series({"b": 2, "a": 1}, dtype="Int64"):
        assert dict(mc.Vector(given)) == dict(mc.Vector(given, "ba")) == {"a": 1, "b": 2}
        with pytest.raises(mc.InputError, match="replace its labels"):
            mc.Vector(given, "ab")
    assert mc.Vector(pd.Series([1, 2]), "ab")["b"] == 2


def test_the_masks_of_a_list_of_rows_count():
    rows = [np.ma.array([0.5, 0.5]), np.ma.array([0.5, 0.5], mask=[True, False])]
    with pytest.raises(mc.InputError, match="row 1, column 0 is NaN"):
        mc.Chain(rows)


def test_dates_that_would_not_match_are_refused():
    day = np.datetime64("2020-01-01")
    for call in mc.estimate.count, mc.Distribution.uniform:
        with pytest.raises(mc.InputError, match="both Python and NumPy"):
            call([day, day.item()])


def test_unusual_columns_are_read_or_refused():
    swapped = pd.Series(np.array([0.5, 1.5, 0.5], ">f8"))
    assert mc.fit(pd.Series(list("aba"), ["type", "type", "k"])).states == ["a", "b"]
    assert mc.fit(swapped).states == [0.5, 1.5]
    assert mc.Joint.from_samples({"x": iter("aab")}, ["x"])["b"] == 1 / 3
    with pytest.raises(mc.InputError, match="vstack"):
        mc.Chain(list(mc.Chain(np.eye(2)).to_scipy()))
    with pytest.raises(mc.InputError, match="list of labels"):
        mc.Distribution([1.0], np.array(3))
    with pytest.raises(mc.InputError, match="label for each walker"):
        mc.Chain([[1]]).simulate(np.array(0), 1, each=True)


def test_rows_in_another_order_are_never_paired_by_position():
    p = pd.DataFrame([[1.0, 0.0], [0.5, 0.5]], ["x", "y"])
    for call in (
        lambda: mc.Simplex(2).distance(p, p[::-1]),
        lambda: mc.logits.cross_entropy(p, pd.Series({"y": 0, "x": 1})),
        lambda: mc.logits.expectation_gradient(p, p[::-1]),
        lambda: mc.logits.score_gradient(p, p.round(), p[::-1]),
    ):
        with pytest.raises(mc.InputError, match="different orders"):
            call()


def test_a_vector_reads_numbers_as_other_calls_do():
    np.testing.assert_array_equal(mc.Vector(np.ma.array([1, 2], mask=[0, 1])), [1, np.nan])
    with pytest.raises(mc.InputError, match="values has 'a'"):
        mc.Vector(["a"])


def test_class_numbers_that_a_file_made_text_are_not_taken_for_positions():
    with pytest.raises(mc.InputError, match="may mean those or positions"):
        mc.logits.cross_entropy(pd.DataFrame([[0.0, 0]], columns=["1", "2"]), [1])
    close(mc.logits.cross_entropy(pd.DataFrame([[0.0, 0]], columns=["0", "1"]), [1]), [np.log(2)])

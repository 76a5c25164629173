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

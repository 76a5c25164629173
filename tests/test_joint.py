import pickle
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy.stats import entropy
from support.checks import close

import markovcore as mc
from markovcore.joint import Factor

VARIABLES = {"x": "ab", "y": [0, 1, 2], "z": [(0,), (1,), (2,), (3,)]}
TABLE = np.random.default_rng(0).dirichlet(np.ones(24)).reshape(2, 3, 4)
JOINT = mc.Joint(TABLE, VARIABLES)


def test_marginals_and_conditionals():
    close(JOINT.marginal("y"), TABLE.sum(axis=(0, 2)))
    close(JOINT.given({"z": (1,)}, x="b").marginal("y"), TABLE[1, :, 1] / TABLE[1, :, 1].sum())
    pair = TABLE.sum(axis=1)
    close(JOINT.conditional("z", given="x"), pair / pair.sum(axis=1, keepdims=True))
    close(JOINT.conditional("x", given="z"), (pair / pair.sum(axis=0)).T)
    close(
        JOINT.conditional("y", given=["z", "x"])[((2,), "a"), 1],
        TABLE[0, 1, 2] / TABLE[0, :, 2].sum(),
    )
    assert pickle.loads(pickle.dumps(JOINT))["b", 2, (0,)] == TABLE[1, 2, 0]


@pytest.mark.parametrize("order", list(permutations("xyz")))
def test_the_chain_rule_and_back(order):
    table = TABLE * (np.arange(3) > 0)[:, None]
    joint = mc.Joint(table / table.sum(), VARIABLES)
    rebuilt = mc.Joint.from_factors(joint.factorize(order))
    assert tuple(rebuilt.variables) == order
    close(rebuilt, np.transpose(joint, ["xyz".index(name) for name in order]))


def test_independence_in_a_chain_and_a_collider():
    flip = np.array([[0.9, 0.1], [0.2, 0.8]])
    chain = mc.Joint.from_factors(
        [
            Factor("a", "01", [0.3, 0.7]),
            Factor("b", "01", flip, ("a",)),
            Factor("c", "01", flip, ("b",)),
        ]
    )
    assert chain.is_independent("a", "c", given="b")
    assert not chain.is_independent("a", "c")
    assert 0 <= chain.mutual_information("a", "c", "b") < 1e-30
    xor = mc.Joint.from_samples([(a, b, a ^ b) for a in (0, 1) for b in (0, 1)], "abc")
    assert xor.is_independent("a", "b")
    close(
        [xor.mutual_information("a", "b", "c"), xor.mutual_information(["a", "b"], "c")],
        [np.log(2)] * 2,
    )
    pair = TABLE.sum(axis=1)
    close(
        JOINT.mutual_information("z", "x"),
        entropy(pair.sum(0)) + entropy(pair.sum(1)) - entropy(pair.ravel()),
    )


def test_every_form_of_samples():
    frame = pd.DataFrame({"late": list("nyyy"), "extra": 0, "rain": list("nnyy")})
    names = ["rain", "late"]
    for rows in (
        frame,
        frame[names].to_numpy(),
        frame.to_dict("records"),
        zip(frame.rain, frame.late, strict=True),
    ):
        close(mc.Joint.from_samples(rows, names), [[0.25, 0.25], [0, 0.5]])
    table = pd.crosstab(frame.late, frame.rain, normalize=True)
    close(mc.Joint(table, {"rain": "yn", "late": "ny"}), [[0, 0.5], [0.25, 0.25]])


def test_counts_of_parameters():
    count = mc.Joint.count_parameters
    assert [count([2] * 784, order) for order in (None, 0, 1)] == [2**784 - 1, 784, 2 * 784 - 1]
    assert count([256] * 3) == 256**3 - 1
    assert len(str(count(np.full(20, 50_000)) + 1)) == 94
    assert count([2, 3, 4, 5], 2) == 1 + 2 * 2 + 6 * 3 + 12 * 4


def test_refusals():
    gap = mc.Joint([[0.5, 0.5], [0, 0]], {"x": "ab", "y": "ab"})
    for call in lambda: gap.given(x="b"), lambda: gap.conditional("y", given="x"):
        with pytest.raises(mc.InputError, match=r"'b'.* has probability 0"):
            call()
    assert gap.conditional("y", given="x", impossible="drop").rows == ["a"]
    with pytest.raises(mc.UnknownStateError, match="'w' is not a variable"):
        gap.given(w="a")
    with pytest.raises(mc.InputError, match="named twice"):
        gap.mutual_information("x", "x")
    with pytest.raises(mc.InputError, match="sums to 4"):
        mc.Joint(np.ones((2, 2)), gap.variables)
    with pytest.raises(mc.InputError, match="shape"):
        mc.Joint(TABLE.T, VARIABLES)
    with pytest.raises(mc.InputError, match="row 1 has no value for 'y'"):
        mc.Joint.from_samples([(0, 0), (1, None)], ["x", "y"])
    with pytest.raises(mc.TooLargeError):
        mc.Joint.from_samples(np.eye(40, dtype=int), list(map(str, range(40))))


def test_constant_variables_up_to_numpys_limit():
    names = [f"v{k}" for k in range(64)]
    assert mc.Joint.from_samples(np.zeros((3, 63), int), names[:63])[(0,) * 63] == 1
    with pytest.raises(mc.TooLargeError, match="more than 63 variables"):
        mc.Joint.from_samples(np.zeros((3, 64), int), names)


def test_information_in_a_very_rare_event():
    joint = mc.Joint([[1, 0], [0, 1e-170]], {"a": "01", "b": "01"})
    close(joint.mutual_information("a", "b"), 1e-170 * (1 + 170 * np.log(10)))
    assert not joint.is_independent("a", "b")
    rare = np.array([1, 1e-170])
    assert mc.Joint(np.outer(rare, rare), {"a": "01", "b": "01"}).is_independent("a", "b")


def test_sums_over_many_variables():
    table = np.random.default_rng(0).dirichlet(np.ones(3 * 2**12)).reshape(3, *[2] * 12)
    joint = mc.Joint(
        table, {name: range(size) for name, size in zip("abcdefghijklm", table.shape, strict=True)}
    )
    pairs = np.einsum("abcdefghijklm->la", table)
    np.testing.assert_allclose(joint.marginal("l").probs, pairs.sum(1), 1e-13)
    np.testing.assert_allclose(joint.conditional("a", "l"), pairs / pairs.sum(1)[:, None], 1e-13)


@pytest.mark.parametrize("dtype", ["i1", "u1", ">i2", "i4", "u8"])
@pytest.mark.parametrize("top", [3, 127, 200])
def test_samples_of_any_integer_type_give_one_table(dtype, top):
    rows = np.random.default_rng(top).choice([-top, 0, 1, top], size=(300, 2)).astype(dtype)
    found, listed = (mc.Joint.from_samples(given, "xy") for given in (rows, rows.tolist()))
    assert found.variables == listed.variables
    assert (found.table == listed.table).all()

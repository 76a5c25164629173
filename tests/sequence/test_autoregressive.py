import pickle
from itertools import product

import numpy as np
import pytest
from support.checks import close, rule

import markovcore as mc
from markovcore.sequence import Autoregressive

ROWS = np.random.default_rng(0).integers(3, size=(25, 4))


def conditional(past, order, prior):
    first = 0 if order is None else max(len(past) - order, 0)
    matching = ROWS[(ROWS[:, first : len(past)] == past[first:]).all(axis=1), len(past)]
    counts = np.bincount(matching, minlength=3) + (prior if len(matching) else 1)
    return counts / counts.sum()


@pytest.mark.parametrize("prior", [0, 0.5])
@pytest.mark.parametrize("order", [0, 1, 2, 9, None])
def test_against_the_definition(order, prior):
    model = pickle.loads(pickle.dumps(Autoregressive.fit(ROWS, order, prior=prior)))
    everything = list(product(range(3), repeat=4))
    expected = [
        np.prod([conditional(row[:t], order, prior)[row[t]] for t in range(4)])
        for row in everything
    ]
    close(np.exp(model.log_prob(everything)), expected)
    close(model.to_joint().table.ravel(), expected)
    for row, uniforms in zip(
        model.sample(100, rng=1), np.random.default_rng(1).random((100, 4)), strict=True
    ):
        assert row.tolist() == [
            rule(conditional(row[:t], order, prior), uniforms[t]) for t in range(4)
        ]


def test_images():
    images = np.random.default_rng(0).random((30, 10, 10)) < 0.5
    models = [Autoregressive.fit(images, order) for order in (0, 1, None)]
    assert [model.n_parameters for model in models] == [100, 199, 2**100 - 1]
    close(models[2].log_prob(images), np.full(30, -np.log(30)))
    assert any((models[2].sample(rng=0) == image).all() for image in images)
    with pytest.raises(mc.TooLargeError):
        models[0].to_joint()


def test_a_prior_is_taken_only_while_its_sums_stay_in_range():
    close(Autoregressive.fit([[0, 1], [1, 1]], prior=1e99).log_prob([0, 1]), np.log(1 / 4))
    with pytest.raises(mc.InputError, match="prior"):
        Autoregressive.fit([[0, 1], [1, 1]], prior=1e308)


def test_labels_and_refusals():
    model = Autoregressive.fit([["x", "y"]], states="zyx", prior=1)
    close(model.log_prob(["x", "z"]), np.log(1 / 8))
    with pytest.raises(mc.UnknownStateError, match="'w'"):
        model.log_prob(["x", "w"])
    for rows, message in (
        ([[0, 1], [0]], "differ in length"),
        ([], "shape"),
        (5, "rows is 5"),
        ([[0, 1], [0, None]], "row 1"),
    ):
        with pytest.raises(mc.InputError, match=message):
            Autoregressive.fit(rows)


@pytest.mark.parametrize("order", [0, 1, 3])
@pytest.mark.parametrize("prior", [0, 0.3])
def test_one_table_gives_what_the_places_give(monkeypatch, order, prior):
    rows, others = np.random.default_rng(0).choice(list("abc"), (2, 300, 7), p=[0.8, 0.19, 0.01])

    def answers():
        model = mc.sequence.Autoregressive.fit(rows, order, states="abcd", prior=prior)
        return np.exp(model.log_prob(others)), model.sample(500, rng=1)

    tabled = answers()
    monkeypatch.setattr("markovcore.sequence._cells._MOST_MOVES", 0)
    placed = answers()
    close(tabled[0], placed[0])
    assert np.array_equal(tabled[1], placed[1])


def test_rows_of_mixed_types_keep_their_labels():
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame({"age": [1, 2, 2], "city": ["x", "y", "x"]})
    for rows in frame, frame.to_dict("records"):
        model = mc.sequence.Autoregressive.fit(rows)
        assert set(model.states) == {1, 2, "x", "y"}
        close(model.log_prob({"city": "y", "age": 2}), np.log(1 / 3))
    ids = pd.DataFrame({"id": [2**60 + 1, 2**60 + 2], "size": [0.5, 1.5]})
    close(mc.sequence.Autoregressive.fit(ids).log_prob(ids.to_dict("records")), np.log([0.5, 0.5]))
    with pytest.raises(mc.InputError, match="DataFrame of these columns"):
        mc.sequence.Autoregressive.fit(frame.to_dict("list"))


@pytest.mark.parametrize(("count", "length"), [(3, 12_000), (1100, 9)])
def test_long_rows_and_many_rows_follow_the_counts(count, length):
    rows = np.random.default_rng(0).integers(30, size=(count, length))
    model = Autoregressive.fit(rows, 2, prior=0.5)
    same = np.pad(rows == rows[0], ((0, 0), (2, 0)), constant_values=True)
    contexts = same[:, :-2] & same[:, 1:-1]
    shares = ((contexts & same[:, 2:]).sum(axis=0) + 0.5) / (contexts.sum(axis=0) + 15)
    close([model.log_prob(rows[0]), model.log_prob(rows)[0]], [np.log(shares).sum()] * 2)


def test_a_series_may_hold_the_rows():
    rows = pytest.importorskip("pandas").Series([[0, 1], [1, 1]])
    close(Autoregressive.fit(rows).log_prob(rows), np.log([0.5, 0.5]))


def test_named_tuples_are_matched_by_name():
    table = pytest.importorskip("pandas").DataFrame({"x": [0, 0, 0, 1], "y": [0, 1, 1, 1]})
    model = Autoregressive.fit(table)
    turned = list(table[["y", "x"]].itertuples(index=False))
    close(model.log_prob(turned), np.log([0.25, 0.5, 0.5, 0.25]))

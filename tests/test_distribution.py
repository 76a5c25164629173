from collections import Counter
from functools import partial

import numpy as np
import pandas as pd
import pytest
from support.checks import close, digits, rule

import markovcore as mc

GENERATORS = [
    np.random.PCG64,
    np.random.PCG64DXSM,
    np.random.Philox,
    np.random.MT19937,
    np.random.SFC64,
]


def test_constructors_agree():
    expected = {"a": 0.25, "b": 0.75}
    for d in [
        mc.Distribution([0.25, 0.75], "ab"),
        mc.Distribution({"b": 0.75, "a": 0.25}, ["a", "b"]),
        mc.Distribution(pd.Series(expected)),
        mc.Distribution.from_weights(Counter("abbb")),
        mc.Distribution.from_weights([0.5e308, 1.5e308], "ab"),
        mc.Distribution.from_samples(np.array(list("bbab"))),
        mc.Distribution.from_logits([0, 2 * np.log(3)], "ab", temperature=2),
    ]:
        assert d.states == ["a", "b"]
        assert dict(d) == pytest.approx(expected)


def test_summaries():
    d = mc.Distribution([0.25, 0.5, 0, 0.25], "abcd")
    assert d.top(2) == [("b", 0.5), ("a", 0.25)]
    assert [label for label, _ in d.top(9)] == list("badc")
    assert (d.top(0), d.mode()) == ([], "b")
    close(d.entropy(), 1.5 * np.log(2))
    assert d.expectation({"d": 4, "c": np.inf, "b": 2, "a": 0}) == 2
    assert d.expectation(lambda label: label == "b") == 0.5


def test_known_expectation_and_sample_mean():
    d, scores = mc.Distribution.from_logits([1, 0, -0.5]), np.array([1, 0, 0.5])
    digits(d.expectation(scores), 0.6987, 4)
    digits(scores[d.sample(1000, rng=5)].mean(), 0.7185, 4)


def test_states_of_no_weight_are_never_drawn():
    assert mc.Distribution(np.array([0.6, 0.4, 0], np.float32)).quantile(1 - 2**-53) == 1
    assert mc.Distribution.from_weights([0.5, 0.499995, 0]).quantile(1 - 2**-53) == 1
    assert mc.Distribution.from_weights([0, 1, 0, 3]).quantile([0, 0.25]).tolist() == [1, 3]


@pytest.mark.parametrize("bits", GENERATORS)
@pytest.mark.parametrize(
    ("size", "threads"), [(None, 1), ((3, 2), 1), (0, 1), (5000, 1), (400_001, 3)]
)
def test_draws_follow_the_rule_and_leave_the_generator_as_numpy_does(bits, size, threads):
    d = mc.Distribution.from_weights(np.random.default_rng(0).random(50) ** 9, range(100, 150))
    ours, theirs = (np.random.Generator(bits(1)) for _ in range(2))
    for rng in ours, theirs:
        rng.integers(9, dtype=np.uint32)
    with mc.options(threads=threads):
        np.testing.assert_array_equal(
            d.sample(size, rng=ours), 100 + rule(d.probs, theirs.random(size))
        )
    assert (
        ours.integers(2**32, size=3, dtype=np.uint32).tolist()
        == theirs.integers(2**32, size=3, dtype=np.uint32).tolist()
    )


def test_tuple_labels_add_no_axis():
    drawn = mc.Distribution.uniform([(0, 1), (2, 3)]).sample(9000, rng=0)
    assert drawn.shape == (9000,)
    assert set(drawn) == {(0, 1), (2, 3)}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mc.Distribution([50, 50]), "sums to 100.*from_weights"),
        (lambda: mc.Distribution({"a": np.nan}), "nan at state 'a'"),
        (lambda: mc.Distribution([2, -1]), "-1 at state 1"),
        (lambda: mc.Distribution([]), "empty"),
        (lambda: mc.Distribution([[1]]), "shape"),
        (lambda: mc.Distribution([1], "ab"), "1 numbers for 2 states"),
        (lambda: mc.Distribution.from_weights([0, 0]), "positive weight"),
        (lambda: mc.Distribution.from_logits([0, np.inf]), "inf at state 1"),
        (lambda: mc.Distribution.from_logits([-np.inf]), "every state"),
        (lambda: mc.Distribution.from_logits([0], temperature=-1), "temperature"),
        (lambda: mc.Distribution.from_samples(["a", None]), "position 1"),
        (lambda: mc.Distribution.uniform(2).quantile(1), r"\[0, 1\)"),
        (lambda: mc.Distribution.uniform(2).quantile([0.5, np.nan]), "nan"),
        (lambda: mc.Distribution.uniform(2).sample(-1), "size"),
        (lambda: mc.Distribution.uniform(2).sample(rng="x"), "rng"),
        (lambda: mc.Distribution.uniform("ab").expectation({"a": 1}), "no value for 'b'"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(mc.InputError, match=message):
        call()


def test_a_sample_past_memory_is_refused():
    with pytest.raises(mc.TooLargeError):
        mc.Distribution.uniform(2).sample(10**15)


@pytest.mark.parametrize(
    ("firsts", "mixed", "voted"),
    [([0.92, 0.15, 0.6, 0.05], 0.43, 0.5), ([0.55, 0.6, 0.55, 0.05], 0.4375, 0.75)],
)
def test_a_mixture_is_not_a_vote(firsts, mixed, voted):
    rows = [[p, 1 - p] for p in firsts]
    parts = [mc.Distribution(row) for row in rows]
    close([mc.mixture(form)[0] for form in (parts, rows, np.array(rows))], [mixed] * 3)
    assert mc.Distribution.from_samples(d.mode() for d in parts)[0] == voted


def test_states_are_matched_by_label():
    first, second = mc.Distribution([0.25, 0.75], "ab"), mc.Distribution([0.5, 0.25, 0.25], "cba")
    assert dict(mc.mixture([first, second], [3, 1])) == {"a": 0.25, "b": 0.625, "c": 0.125}
    assert first.distance(second) == first.distance([0.75, 0.25]) == 0.5
    close([first.distance(second, "kl"), second.distance(first, "kl")], [0.75 * np.log(3), np.inf])
    with pytest.raises(mc.InputError, match="distribution 1 has no labels"):
        mc.mixture([first, [0.5, 0.5]])


def test_a_coin_with_its_uniforms_held_fixed():
    for q, share in {0.4: 0.25, 0.5: 0.5, 0.51: 0.5, 0.6: 0.5, 0.64: 0.75, 0.7: 0.75}.items():
        coin = mc.Distribution({"heads": q, "tails": 1 - q})
        assert (coin.quantile([0.12, 0.47, 0.63, 0.88]) == "heads").mean() == share
        close(coin.expectation_gradient([1, 0])["heads"] / (q * (1 - q)), 1)
        close(coin.variance([1e12 + 1, 1e12]), q * (1 - q))


def test_sampling_without_replacement():
    d, rng = mc.Distribution([0.6, 0, 0.3, 0.1], "abcd"), np.random.default_rng(0)
    pairs = Counter("".join(d.sample(2, replace=False, rng=rng)) for _ in range(10_000))
    expected = {x + y: d[x] * d[y] / (1 - d[x]) for x in "acd" for y in "acd" if x != y}
    # The sampling error is near 0.007.
    assert mc.Distribution.from_weights(pairs).distance(expected) < 0.02
    assert mc.Distribution([1, 5e-324]).sample(2, replace=False).tolist() == [0, 1]
    with pytest.raises(mc.InputError, match="only 3 states"):
        d.sample(4, replace=False)


def test_values_whose_differences_overflow():
    f, even = [1e308, -1e308], mc.Distribution([0.5, 0.5])
    assert mc.Distribution([1, 0]).variance(f) == 0
    assert even.variance(f) == np.inf
    close(even.expectation_gradient(f), [5e307, -5e307])
    expected = 1 / (1 + np.exp([-2, 2]))
    close(mc.Distribution.from_logits(f, temperature=1e308), expected)
    close(mc.mcmc.boltzmann(f, 1e-308), expected[::-1])
    close(mc.logits.expectation_gradient([0, 0], f), [5e307, -5e307])
    close(
        mc.logits.expectation_gradient(np.float32([0, 0, -np.inf]), [1, 0, 1e39]), [0.25, -0.25, 0]
    )
    assert not mc.logits.gumbel_softmax(np.float32([1, 0]), 1e-50, rng=0).pullback([1, 0]).any()
    assert mc.mcmc.Ising([[0, 9], [9, 0]]).exact(1e308)[1, 1] == 0.5


def test_long_vectors_agree_with_plain_numpy():
    rng = np.random.default_rng(0)
    z, f = rng.normal(size=(2, 300_001))
    p, q = (np.exp(x) / np.exp(x).sum() for x in (z, f))
    d = mc.Distribution.from_logits(z)
    close(d, p)
    close(d.variance(f), p @ (f - p @ f) ** 2)
    close(d.expectation_gradient(f), p * (f - p @ f), 1e-12, 1e-19)
    close(d.distance(q, "kl"), p @ np.log(p / q))


def test_the_entropy_of_a_near_certainty():
    close(mc.Distribution.from_logits([0, -40]).entropy(), 41 * np.exp(-40))


@pytest.mark.parametrize("weights", [pd.Series([0.1, 0.9], [1, 0]), pd.Series([1.0])])
def test_weights_whose_index_is_not_the_positions_are_refused(weights):
    with pytest.raises(mc.InputError, match=r"weights\.tolist"):
        mc.mixture(np.eye(2), weights)
    close(mc.mixture(np.eye(2), pd.Series([0.1, 0.9])), [0.1, 0.9])


def test_an_infinite_value_at_a_masked_state_does_not_count():
    z, f = [0, 0, -np.inf], [1, 3, np.inf]
    masked = mc.Distribution.from_logits(z)
    assert masked.variance(f) == 1
    for slopes in masked.expectation_gradient(f), mc.logits.expectation_gradient(z, f):
        close(slopes, [-0.5, 0.5, 0])
    for call in masked.variance, partial(mc.logits.expectation_gradient, z):
        with pytest.raises(mc.InputError):
            call(f[::-1])


@pytest.mark.parametrize("form", [np.array, pd.Series, lambda ids: pd.Series(ids, dtype="Int64")])
def test_samples_of_long_ids_keep_every_digit(form):
    d = mc.Distribution.from_samples(form([2**62 + 1, -5, 2**62, -5]))
    assert dict(d.items()) == {-5: 0.5, 2**62: 0.25, 2**62 + 1: 0.25}


def test_a_mixture_of_many_parts():
    rng = np.random.default_rng(0)
    table, weights = rng.dirichlet(np.ones(3), 60), rng.random(60)
    expected = weights @ table / weights.sum()
    rows = [dict(zip("cab", row, strict=True)) for row in table]
    for parts in rows, list(map(mc.Distribution, rows)):
        mixed = mc.mixture(parts, weights)
        assert mixed.states == list("cab")
        np.testing.assert_allclose(mixed.probs, expected, 1e-14)
    for bad in {"a": 0.9}, {"a": 2, "b": -1}, {"a": np.nan}, {"a": "1"}, {}, {np.nan: 1}:
        with pytest.raises(mc.InputError):
            mc.mixture([*rows, bad])


@pytest.mark.parametrize("power", [0, 1, 60])
def test_a_few_distinct_draws_are_the_first_of_many(power):
    rng = np.random.default_rng(power)
    d = mc.Distribution.from_weights(rng.random(5000) ** power * rng.integers(2, size=5000))
    for seed, size in enumerate([0, 1, 7, 49]):
        few, many = (d.sample(k, replace=False, rng=seed) for k in (size, 1000))
        assert few.tolist() == many[:size].tolist()


def test_a_function_is_not_called_where_there_is_no_chance():
    d = mc.Distribution([0.5, 0.5, 0], [1, 2, 0])
    assert (d.expectation(lambda x: 1 / x), d.variance(lambda x: 1 / x)) == (0.75, 0.0625)


def test_mixtures_of_plain_rows_and_of_long_ranges():
    close(mc.mixture([[1, 0], (0.5, 0.5), np.array([0, 1])], [2, 1, 1]), [0.625, 0.375])
    with pytest.raises(mc.InputError, match=r"distribution 1 sums to 0\.9"):
        mc.mixture([[1, 0], [0.5, 0.4]])
    with pytest.raises(mc.InputError, match="distributions is 5"):
        mc.mixture(5)
    spans = range(2000), range(2001, 1, -1), range(-2, 1998)
    mixed = mc.mixture([mc.Distribution.uniform(span) for span in spans])
    assert mixed.states == [*range(2000), 2001, 2000, -2, -1]
    close(mixed, [sum(state in span for span in spans) / 6000 for state in mixed])


def test_samples_need_no_order():
    assert dict(mc.Distribution.from_samples({2, 1}).items()) == {1: 0.5, 2: 0.5}


@pytest.mark.parametrize("levels", [5, 2**50])
def test_a_long_ranking_puts_ties_in_state_order(levels):
    weights = np.random.default_rng(0).integers(levels, size=5000).tolist()
    expected = sorted(range(5000), key=lambda state: -weights[state])
    assert [state for state, _ in mc.Distribution.from_weights(weights).top(4000)] == expected[
        :4000
    ]

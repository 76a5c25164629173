import tracemalloc

import numpy as np
import pytest
import scipy.special
from hypothesis import given, strategies as st
from support.checks import close, digits, once, rule

import markovcore as mc
from markovcore import logits

Z, SCORES = np.array([1, 0, -0.5]), np.array([1, 0, 0.5])


def truncated(row, temperature=1, top_k=None, top_p=None, min_p=None):
    """The definition, by a full stable sort."""
    row = row.astype(float)
    p = scipy.special.softmax(row / temperature) if temperature else (row == row.max()) + 0.0
    order = np.argsort(-row, kind="stable")
    p[order[top_k or len(p) :]] = 0
    if top_p and top_p < 1:
        p[order[np.searchsorted(np.cumsum(p[order]), top_p * p.sum() * (1 - 1e-13)) + 1 :]] = 0
    p[p < (min_p or 0) * p.max() * (1 - 1e-13)] = 0
    return p / p.sum()


def batch(seed, n, spread, levels):
    rng = np.random.default_rng(seed)
    z = rng.normal(0, spread, (4, n))
    z = np.round(z) if levels else z
    z[:, 1:][rng.random((4, n - 1)) < rng.choice([0, 0.3, 0.999])] = rng.choice([-np.inf, -1e4])
    return rng.permuted(z, axis=1)


batches = st.builds(
    batch,
    st.integers(0, 999),
    st.sampled_from([1, 5, 70, 1025, 9000]),
    st.sampled_from([0, 1, 8]),
    st.booleans(),
)
settings = st.fixed_dictionaries(
    {"temperature": st.sampled_from([1, 0, 0.3, 5])},
    optional={
        "top_k": st.sampled_from([1, 3, 50, 2000]),
        "top_p": st.sampled_from([1e-9, 0.5037, 0.9123, 1]),
        "min_p": st.sampled_from([0, 0.05, 1]),
    },
)


@given(batches, settings)
def test_float64_draws_follow_the_rule_on_the_truncated_row(z, keywords):
    rows, u = [truncated(row, **keywords) for row in z], np.random.default_rng(3).random(4)
    assert logits.sample(z, rng=3, **keywords).tolist() == list(map(rule, rows, u, strict=True))
    start = mc.Distribution.from_logits(z[0], temperature=keywords.pop("temperature"))
    close(start.truncate(**keywords), rows[0], 1e-11)


@given(batches, settings, st.sampled_from(["f2", "f4"]))
def test_float32_draws_are_within_the_stated_bound(z, keywords, dtype):
    z, u = z.astype(dtype), np.random.default_rng(3).random(4)
    top_p = keywords.get("top_p", 1)
    for row, drawn, uniform in zip(z, logits.sample(z, rng=3, **keywords), u, strict=True):
        tables = [
            truncated(row, **keywords | {"top_p": top_p * f}) for f in (1 - 1e-5, 1, 1 + 1e-5)
        ]
        assert any(
            p[drawn] and rule(p, uniform - 1e-5) <= drawn <= rule(p, uniform + 1e-5) for p in tables
        )


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", ">f4", "i2"])
def test_any_layout_gives_the_same(dtype):
    z = np.random.default_rng(0).normal(0, 4, (30, 7, 3000)).astype(dtype)
    labels = np.arange(210).reshape(30, 7)
    expected = scipy.special.log_softmax(z.astype(float), axis=-1)
    tolerance = 1e-13 if dtype in ("f8", "i2") else 3e-6
    with mc.options(threads=1):
        drawn = logits.sample(z, top_p=0.9, rng=0)
    for view in z, np.asfortranarray(z), np.repeat(z, 2, axis=1)[:, ::2]:
        np.testing.assert_array_equal(logits.sample(view, top_p=0.9, rng=0), drawn)
        close(logits.softmax(view), np.exp(expected), tolerance)
        close(logits.log_softmax(view), expected, tolerance, tolerance)
        close(
            logits.cross_entropy(view, labels),
            -np.take_along_axis(expected, labels[..., None], -1)[..., 0],
            tolerance,
            tolerance,
        )


def test_every_float16_is_widened_exactly():
    from markovcore._kernels import kernels

    bits = np.arange(2**16, dtype=np.uint16)[None]
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(kernels.logits.widen(bits), bits.view("f2").astype("f4"))


@once
def test_no_copy_of_the_batch():
    z = np.zeros((400, 3, 20_000), "f2")[:, ::2]
    tracemalloc.start()
    with mc.options(threads=2):
        logits.sample(z, top_p=0.5), logits.cross_entropy(z, np.zeros((400, 2), int))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < z.nbytes / 3


def test_extremes():
    digits(logits.softmax([1000, 1001]), [0.268941, 0.731059], 6)
    close(mc.Distribution.from_logits([1000, 1001], temperature=0), [0, 1])
    close(logits.softmax([1e308, -1e308, -np.inf]), [1, 0, 0])
    close(logits.cross_entropy([0, -600], 0), np.exp(-600))
    assert logits.cross_entropy([0, -np.inf], 1) == np.inf
    for temperature in 1e-300, 1e300:
        assert logits.sample(np.array([-np.inf, 3], "f4"), temperature=temperature) == 1
    assert logits.sample(np.zeros((0, 5))).shape == (0,)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_share_that_just_meets_top_p(dtype):
    probs = [0.5, 0.25, 0.125, 0.125]
    close(mc.Distribution(probs).truncate(top_p=0.75), [2 / 3, 1 / 3, 0, 0])
    assert mc.Distribution(probs).truncate(top_p=1).probs.tolist() == probs
    assert set(
        logits.sample(np.log(np.tile(probs, (500, 1))).astype(dtype), top_p=0.75, rng=0)
    ) == {0, 1}


@pytest.mark.parametrize("n", [4, 5000])
@pytest.mark.parametrize(
    ("value", "message"),
    [
        (np.nan, "NaN at 3"),
        (-np.nan, "NaN at 3"),
        (np.inf, r"\+inf at 3"),
        (None, "-inf throughout"),
    ],
)
def test_bad_rows_are_named(n, value, message):
    z = np.zeros((3, n), "f4")
    z[2, 3 if value else slice(None)] = value or -np.inf
    for call in (
        logits.softmax,
        logits.log_softmax,
        logits.sample,
        lambda z: logits.sample(z, top_k=2),
    ):
        with pytest.raises(mc.InputError, match=f"row 2 of the logits (has|is) {message}"):
            call(z)


@pytest.mark.parametrize(
    "bad", [{"top_k": 0}, {"top_p": 0}, {"top_p": 90}, {"min_p": 2}, {"temperature": np.nan}]
)
def test_bad_settings(bad):
    with pytest.raises(mc.InputError, match=next(iter(bad))):
        logits.sample(Z, **bad)


def test_bad_labels():
    with pytest.raises(mc.InputError, match=r"labels\[1\] is -100"):
        logits.cross_entropy([Z, Z], [0, -100])
    with pytest.raises(mc.InputError, match=r"f\[samples\]"):
        logits.score_gradient(Z, [0, 1, 1, 2], SCORES)


def test_the_exact_gradient_and_the_flat_sample_mean():
    expected = [0.1894, -0.1615, -0.0279]
    digits(logits.expectation_gradient([Z, Z], SCORES), [expected] * 2, 4)
    digits(mc.Distribution.from_logits(Z).expectation_gradient(SCORES), expected, 4)
    digits(
        SCORES[mc.Distribution.from_logits([1.001, 0, -0.5]).sample(1000, rng=5)].mean(), 0.7185, 4
    )
    close(logits.expectation_gradient([0, -100], [1e6 + 1, 1e6]), [np.exp(-100), -np.exp(-100)])


def test_the_score_estimate_has_no_bias_and_an_honest_error():
    drawn = mc.Distribution.from_logits(Z).sample((4000, 200), rng=0)
    gradient, error = logits.score_gradient(np.tile(Z, (4000, 1)), drawn, 100 + SCORES[drawn])
    # Four standard errors: a bias of 1 in 200, as a plain mean baseline has, would fail.
    assert (
        abs(gradient.mean(0) - logits.expectation_gradient(Z, SCORES))
        < 4 * gradient.std(0) / 4000**0.5
    ).all()
    close(error.mean(0), gradient.std(0), 0.05)


def test_gumbel_softmax():
    z, cotangent = np.array([1, 0, -np.inf, -0.5]), np.array([1, 0, 7, 0.5])

    def mean(z):
        return logits.gumbel_softmax(z, 0.7, rng=1).points @ cotangent

    slopes = [(mean(z + nudge) - mean(z - nudge)) / 2e-6 for nudge in 1e-6 * np.eye(4)]
    close(logits.gumbel_softmax(z, 0.7, rng=1).pullback(cotangent), slopes, 1e-7)
    cold = logits.gumbel_softmax(np.tile(z, (100_000, 1)).astype("f4"), 1e-60, rng=0).points
    close(cold.mean(axis=0, dtype=float), logits.softmax(z), 0, 0.006)


@pytest.mark.parametrize("n", [10, 9000])
def test_top_p_after_top_k_has_cut_through_a_tie(n):
    assert set(logits.sample(np.zeros((99, n)), top_k=4, top_p=0.5, rng=0)) == {0, 1}
    assert mc.Distribution.uniform(n).truncate(top_k=8, top_p=0.6).probs[:6].tolist() == [
        0.2
    ] * 5 + [0]


@pytest.mark.parametrize("way", [1, -1])
def test_a_vocabulary_in_order_of_frequency(way):
    z = -np.log(np.arange(1.0, 300_001))[::way]
    close(mc.Distribution.from_logits(z).truncate(top_p=0.9), truncated(z, top_p=0.9))


@pytest.mark.parametrize("unit", [1e-200, 1e200, 5e307])
def test_the_score_gradient_scales_with_the_scores(unit):
    drawn, scores = [0, 1, 1, 2], np.array([1.0, 3.0, 2.0, 0.0])
    plain = np.array(mc.logits.score_gradient([0, 1, 0], drawn, scores))
    close(np.array(mc.logits.score_gradient([0, 1, 0], drawn, unit * scores)), unit * plain)


@pytest.mark.parametrize(
    ("row", "temperature", "gap"),
    [
        (np.float32([0, -3e38]), 1e39, 0.3),
        (np.float32([3e38, -3e38]), 3e38, 2),
        (np.array([1e308, -1e308]), 1e308, 2),
        (np.float32([1e-45, 0]), 1e-320, np.inf),
        (np.array([2.0**-1060, 0]), 2.0**-1060, 1),
    ],
)
@pytest.mark.parametrize("width", [2, 300])
def test_extreme_temperatures(row, temperature, gap, width):
    z = np.full((200, width), -np.inf, row.dtype)
    z[:, :2] = row
    expected = np.random.default_rng(0).random(200) >= 1 / (1 + np.exp(-gap))
    assert mc.logits.sample(z, temperature=temperature, rng=0).tolist() == expected.tolist()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("width", [1, 3, 128, 129, 3000])
def test_a_row_does_not_depend_on_its_neighbours(width, dtype):
    z = np.random.default_rng(width).integers(-3, 3, (70, width)).astype(dtype)
    weights = np.exp(z.astype(np.float64))
    close(probs := mc.logits.softmax(z), weights / weights.sum(1, keepdims=True), 1e-6)
    assert np.array_equal(probs, [mc.logits.softmax(row) for row in z])
    ties = np.cumsum(z == z.max(1, keepdims=True), axis=1)
    expected = (ties <= np.random.default_rng(0).random((70, 1)) * ties[:, -1:]).sum(1)
    assert np.array_equal(mc.logits.sample(z, temperature=0, rng=0), expected)
    assert np.array_equal(mc.logits.sample(z, top_k=1), z.argmax(1))
    for bad in np.nan, np.inf:
        z[67, width // 2] = bad
        for call in mc.logits.softmax, mc.logits.sample:
            with pytest.raises(mc.InputError, match="row 67 "):
                call(z)


def test_outcomes_whose_pairing_is_in_doubt_are_refused():
    pd = pytest.importorskip("pandas")
    with pytest.raises(mc.InputError, match="different orders"):
        mc.logits.score_gradient([0, 0], pd.Series([0, 1, 1]), pd.Series([1.0, 0, 0])[::-1])
    with pytest.raises(mc.InputError, match="may mean those or positions"):
        mc.logits.cross_entropy(pd.DataFrame([[0.0, 5, 0]], columns=[1, 2, 3]), [2])
    with pytest.raises(mc.InputError, match="may mean those or positions"):
        mc.logits.cross_entropy(pd.DataFrame([[0.0, 5, 0]], columns=[5, 5, 1]), [1])
    assert mc.logits.cross_entropy(pd.DataFrame([[0.0, 0]]), [1]) == pytest.approx(np.log(2))


def test_a_labelled_cotangent_is_matched_to_the_logits():
    pd = pytest.importorskip("pandas")
    z = pd.DataFrame([[0.0, 1, 2], [2, 0, 1]], columns=list("abc"))
    soft = mc.logits.gumbel_softmax(z, 0.7, rng=0)
    assert (soft.pullback(z[list("cab")]) == soft.pullback(z.to_numpy())).all()
    with pytest.raises(mc.InputError, match="different orders"):
        soft.pullback(z[::-1])
    for header in [0.5, 1.5, 2.5], list("aab"):
        assert mc.logits.cross_entropy(z.set_axis(header, axis=1), [2, 0]).max() < 0.5
    with pytest.raises(mc.InputError, match="may mean those or positions"):
        mc.logits.cross_entropy(z.set_axis([1.0, 2.0, 0.5], axis=1), [1, 2])

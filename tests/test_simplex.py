from decimal import Decimal, localcontext

import numpy as np
import pytest
import scipy.spatial.distance as spatial
import scipy.stats
from hypothesis import given, strategies as st
from support.checks import close, digits

import markovcore as mc

METRICS = ["tv", "kl", "js", "hellinger", "fisher-rao", "aitchison", "euclidean"]


def test_shape_and_membership():
    s = mc.Simplex(3)
    assert (s.dimension, s.center.tolist(), s.contains(s.center)) == (2, [1 / 3] * 3, True)
    assert s.contains([[1, 0, 0], [2, -1, 0], [np.nan, 0, 1], [0.3, 0.3, 0.3]]).tolist() == [
        True,
        False,
        False,
        False,
    ]
    assert s.contains(s.sample((4, 2), rng=0).astype("f4")).all()
    with pytest.raises(mc.InputError, match="3 entries"):
        s.contains([0.5, 0.5])


@pytest.mark.parametrize("alpha", [1, 0.05, [0.01, 2, 5], [0.02, 0.01, 0.09]])
def test_dirichlet_moments(alpha):
    points = mc.Simplex(3).sample(100_000, alpha=alpha, rng=0)
    law = scipy.stats.dirichlet(np.broadcast_to(alpha, 3))
    close(points.mean(axis=0), law.mean(), 0, 0.006)
    close(points.var(axis=0), law.var(), 0, 0.004)


def test_tiny_alpha():
    close(mc.Simplex(5).sample(1000, alpha=1e-5, rng=0).sum(axis=1), 1)
    with pytest.raises(mc.InputError, match="alpha"):
        mc.Simplex(2).sample(alpha=[1, 0])


@given(st.integers(0, 99), st.sampled_from([1, 2, 50]), st.sampled_from([1e-3, 1, 1e300]))
def test_projection_meets_the_optimality_conditions(seed, n, scale):
    x = np.random.default_rng(seed).normal(0, scale, (3, n))
    for point, p in zip(x, mc.Simplex(n).project(x), strict=True):
        assert p.min() >= 0
        close(p.sum(), 1)
        close((point - p)[p > 0], (point - p).max(), 1e-12, 1e-14)


def test_projection_known_and_large():
    close(mc.Simplex(3).project([0.9, 0.6, -1]), [0.65, 0.35, 0])
    s = mc.Simplex(10**6)
    point = s.sample(alpha=50, rng=0)
    close(s.project(point + 1), point, 0, 3e-16)
    close(s.project(np.append(0.7, np.full(10**6 - 1, 0.1))).sum(), 1, 1e-10)
    with pytest.raises(mc.InputError, match=r"x\[1\] is not finite"):
        mc.Simplex(2).project([[0, 1], [np.nan, 0]])


def test_distances_agree_with_scipy():
    s = mc.Simplex(20)
    p, q = s.sample(5, rng=0), s.sample(rng=1)
    p[:, 0], p[:, 1] = 0, p[:, 0] + p[:, 1]
    close(s.distance(p, q), [spatial.cityblock(row, q) / 2 for row in p])
    close(s.distance(p, q, "euclidean"), [spatial.euclidean(row, q) for row in p])
    close(s.distance(p, q, "kl"), scipy.stats.entropy(p, q, axis=1))
    close(s.distance(p, q, "js"), [spatial.jensenshannon(row, q) for row in p])
    close(s.distance(p, q, "fisher-rao"), 2 * np.arccos(np.sqrt(p * q).sum(axis=1)))


@pytest.mark.parametrize("d", [2.0**-k for k in (2, 9, 11, 30, 50)])
def test_nearly_equal_points(d):
    p, q = [0.5 + d, 0.5 - d], [0.5 - d, 0.5 + d]
    with localcontext(prec=80):
        a, b = map(Decimal, p)
        js = (a * (2 * a).ln() + b * (2 * b).ln()).sqrt()
        expected = [
            a - b,
            (a - b) * (a / b).ln(),
            js,
            a.sqrt() - b.sqrt(),
            2 * np.arctan2(d, np.sqrt(p[0] * p[1])),
            2**0.5 * float((a / b).ln()),
            8**0.5 * d,
        ]
    close([mc.Simplex(2).distance(p, q, metric) for metric in METRICS], expected)
    if d == 2.0**-30:
        close(mc.Simplex(2).distance(p, q, "js"), 2**0.5 * d)


def test_zeros():
    s = mc.Simplex(3)
    apart = [s.distance([1, 0, 0], [0, 1, 0], metric) for metric in METRICS]
    close(apart, [1, np.inf, np.log(2) ** 0.5, 1, np.pi, np.inf, 2**0.5])
    assert [s.distance([0.5, 0.5, 0], [0.5, 0.5, 0], metric) for metric in METRICS] == [0] * 7
    close(s.distance([0.5, 0.5, 0], [1, 5e-324, 0], "kl"), -np.log(2) - np.log(5e-324) / 2)
    close(s.distance([1, 1e-200, 0], [1, 0, 0], "euclidean"), 1e-200)
    with pytest.raises(mc.InputError, match=r"q\[1\] sums to 2"):
        s.distance([1, 0, 0], [[1, 0, 0], [1, 1, 0]])
    with pytest.raises(mc.InputError, match="'hellinger'"):
        s.distance([1, 0, 0], [1, 0, 0], "l7")


def test_volumes_and_extremes():
    logs = [mc.Simplex(n).log_volume_fraction(1 / (2 * n)) for n in (3, 10, 50_000)]
    digits(np.exp(logs[:2]), [0.25, 0.00195], 5)
    digits(logs[2] / np.log(10), -15051.2, 1)
    close(mc.Simplex(4).log_volume_fraction([0, 0.25, 0.5]), [0, -np.inf, -np.inf])
    digits(mc.Simplex(1000).expected_max(), 0.00749, 5)
    digits(mc.Simplex(50_000).expected_max(), 0.000228, 6)
    digits(mc.Simplex(50_000).expected_loss(), 11.40, 2)
    close(mc.Simplex(1001).expected_loss(), np.sum(1 / np.arange(1, 1001)), 1e-15)
    s = mc.Simplex(3)
    _, loss, smallest, largest, _ = s.locate(s.sample(200_000, rng=0))
    close(
        [loss.mean(), smallest.mean(), largest.mean()],
        [s.expected_loss(), s.expected_min(), s.expected_max()],
        0.005,
    )
    naive = np.random.default_rng(0).random((200_000, 3))
    digits(
        [s.locate(naive / naive.sum(1, keepdims=True)).smallest.mean(), s.expected_min()],
        [0.153, 0.111],
        3,
    )


def test_where_first_outputs_lie():
    s = mc.Simplex(50_000)
    flat, uniform = s.locate(mc.logits.softmax(np.zeros(s.n))), s.locate(s.sample(rng=0))
    assert (flat.region, uniform.region) == ("center", "face")
    digits([flat.loss, flat.entropy, uniform.loss], [10.82, 10.82, 11.40], 2)
    wide = s.locate(mc.logits.softmax(np.random.default_rng(0).normal(0, 5, (200, s.n))))
    digits(wide.loss.mean(), 22, 0)
    close(wide.largest.mean(), 0.38, 0.1)
    assert set(wide.region) == {"face", "vertex"}


@pytest.mark.parametrize("scale", [1e-9, 1e-3, 1, 1e9])
def test_long_points_are_projected_by_one_level(scale):
    x = np.random.default_rng(0).normal(size=(3, 70_000)) * scale
    x[0, ::32], x[1, ::2] = -np.inf, 0
    projected = mc.Simplex(70_000).project(x)
    close(projected.sum(axis=1), np.ones(3))
    for point, row in zip(projected, x - x.max(axis=1, keepdims=True), strict=True):
        levels = (row - point)[point > 0]
        assert np.ptp(levels) < 1e-14
        assert row[point == 0].max(initial=-1) <= levels.min() + 1e-14


def test_a_point_with_a_long_thin_tail_is_its_own_projection():
    point = np.full(10**6, 1e-11)
    point[:2] = 0.6, 0.4 - point[2:].sum()
    close(mc.Simplex(len(point)).project(point), point, 0, 1e-15)
    assert mc.Simplex(4).project([0.1, 0.2, 0.7, 0])[3] == 0


def test_the_entropy_of_a_point_beside_a_vertex():
    tiny = np.exp(-40)
    close(mc.Simplex(2).locate([[1, tiny], [0.5, 0.5]]).entropy, [41 * tiny, np.log(2)])
    close(mc.Simplex(2).locate([tiny, 1]).entropy, 41 * tiny)


@pytest.mark.parametrize("metric", ["tv", "kl", "js", "fisher-rao", "aitchison", "euclidean"])
def test_a_large_batch_gives_the_distances_of_its_points(metric):
    simplex = mc.Simplex(5)
    p, q = simplex.sample((300, 1), rng=0), simplex.sample(70, alpha=0.01, rng=1)
    found = simplex.distance(p, q, metric)
    for i in 0, 123, 299:
        expected = [simplex.distance(p[i, 0], other, metric) for other in q]
        np.testing.assert_allclose(found[i], expected, 1e-13)


@pytest.mark.parametrize("metric", ["kl", "js", "hellinger", "aitchison"])
def test_a_negative_zero_is_a_zero(metric):
    distance, points = mc.Simplex(2).distance, np.array([[0.5, 0.5], [1, 0]])
    signed = np.where(points == 0, -0.0, points)
    assert (
        distance(signed[:, None], signed, metric).tolist()
        == distance(points[:, None], points, metric).tolist()
    )

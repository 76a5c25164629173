"""Rows for distributions, the simplex, joint tables and logits."""

from collections import Counter
from functools import partial

import numpy as np
import pandas as pd
from scipy import special
from scipy.spatial.distance import jensenshannon

import markovcore as mc
from markovcore import logits
from sweep.data import LABELS, Made, Vectors
from sweep.table import rows_for

SIZES = 4, 100_000, 1_000_000


def rescaled(p):
    p = np.asarray(p, float)
    assert p.min() >= 0
    return p / p.sum()


def nucleus(p):
    order = np.argsort(-p)
    kept = np.zeros(len(p))
    top = order[: np.cumsum(p[order]).searchsorted(0.9) + 1]
    kept[top] = p[top]
    return kept / kept.sum()


def projected(x):
    levels = (np.cumsum(np.sort(x)[..., ::-1], -1) - 1) / np.arange(1, x.shape[-1] + 1)
    return np.maximum(x - levels.max(-1, keepdims=True), 0)


def entered(d):
    with mc.options(threads=1):
        return mc.backend()


for labels in LABELS:
    add = rows_for(partial(Vectors.of, labels=labels), SIZES, labels)
    add(
        "Distribution: array",
        lambda d: mc.Distribution(d.p, d.states),
        lambda d: (rescaled(d.p), d.states is None or dict(zip(d.states, range(d.n), strict=True))),
    )
    add(
        "Distribution: dict",
        lambda d: mc.Distribution(d.by_label),
        lambda d: (
            rescaled(list(d.by_label.values())),
            dict(zip(d.by_label, range(d.n), strict=True)),
        ),
    )
    add(
        "Distribution.from_samples",
        lambda d: mc.Distribution.from_samples(d.samples),
        lambda d: (
            Counter(d.samples)
            if d.samples.dtype == object
            else np.unique(d.samples, return_counts=True)
        ),
    )
    add(
        "Distribution.sample",
        lambda d: d.it.sample(d.n, rng=d.rng),
        lambda d: d.rng.choice(d.names, d.n, p=d.p),
    )
    add("Distribution.top", lambda d: d.it.top(3), lambda d: d.names[np.argpartition(d.p, -3)[-3:]])
    add(
        "Vector.to_pandas",
        lambda d: d.it.to_pandas(),
        lambda d: pd.Series(d.p, pd.Index(d.names, tupleize_cols=False, copy=True), copy=True),
    )

add = rows_for(Vectors.of, SIZES)
add("options, backend", entered)
add("Vector", lambda d: mc.Vector(d.f), lambda d: d.f.copy())
add(
    "Vector.items, Vector.keys",
    lambda d: (dict(d.it.items()), d.it.keys()),
    lambda d: dict(enumerate(d.p.tolist())),
)
add("Distribution: list", lambda d: mc.Distribution(d.listed), lambda d: rescaled(d.listed))
add(
    "Distribution: Series",
    lambda d: mc.Distribution(d.series),
    lambda d: (rescaled(d.series), d.series.index.copy(deep=True).is_unique),
)
add(
    "Distribution.from_weights",
    lambda d: mc.Distribution.from_weights(d.f),
    lambda d: rescaled(d.f),
)
add(
    "Distribution.from_logits",
    lambda d: mc.Distribution.from_logits(d.f),
    lambda d: special.softmax(d.f),
)
add("Distribution.uniform", lambda d: mc.Distribution.uniform(d.n), lambda d: np.full(d.n, 1 / d.n))
add("Distribution.mode", lambda d: d.it.mode(), lambda d: d.p.argmax())
add("Distribution.entropy", lambda d: d.it.entropy(), lambda d: special.entr(d.p).sum())
add("Distribution.expectation", lambda d: d.it.expectation(d.f), lambda d: (d.p * d.f).sum())
add(
    "Distribution.variance",
    lambda d: d.it.variance(d.f),
    lambda d: (d.p * (d.f - (d.p * d.f).sum()) ** 2).sum(),
)
add(
    "Distribution.expectation_gradient",
    lambda d: d.it.expectation_gradient(d.f),
    lambda d: d.p * (d.f - (d.p * d.f).sum()),
)
add(
    "Distribution.quantile",
    lambda d: d.it.quantile(d.f),
    lambda d: np.cumsum(d.p).searchsorted(d.f),
)
add(
    "Distribution.sample: one draw",
    lambda d: d.it.sample(rng=d.rng),
    lambda d: d.rng.choice(d.n, p=d.p),
)
add(
    "Distribution.sample: distinct",
    lambda d: d.it.sample(d.n // 2, replace=False, rng=d.rng),
    lambda d: d.rng.choice(d.n, d.n // 2, False, d.p),
)
add("Distribution.truncate", lambda d: d.it.truncate(top_p=0.9), lambda d: nucleus(d.p))
rows_for(Made.by(lambda d: mc.Distribution.from_weights(1 / np.arange(1, d.n + 1))), SIZES)(
    "Distribution.truncate: in order of rank",
    lambda d: d.it.truncate(top_p=0.9),
    lambda d: nucleus(d.it.probs),
)
add(
    "Distribution.distance",
    lambda d: d.it.distance(d.other),
    lambda d: abs(d.p - d.other.probs).sum() / 2,
)
add(
    "Distribution.from_samples: rounded floats",
    lambda d: mc.Distribution.from_samples(d.f.round(2)),
    lambda d: np.unique(d.f.round(2), return_counts=True),
)
add(
    "mixture",
    lambda d: mc.mixture([d.it, d.other], [1, 3]),
    lambda d: 0.25 * d.p + 0.75 * d.other.probs,
)
add(
    "Simplex, Simplex.expected_min, Simplex.expected_max, Simplex.expected_loss, "
    "Simplex.log_volume_fraction",
    lambda d: (
        (s := mc.Simplex(d.n)).expected_min(),
        s.expected_max(),
        s.expected_loss(),
        s.log_volume_fraction(0.1 / d.n),
    ),
)
add(
    "Simplex.contains",
    lambda d: mc.Simplex(d.n).contains(d.p),
    lambda d: (d.p >= 0).all() and abs(d.p.sum() - 1) < 1e-5,
)
add(
    "Simplex.sample",
    lambda d: mc.Simplex(d.n).sample(rng=d.rng),
    lambda d: d.rng.dirichlet(np.ones(d.n)),
)
add("Simplex.project", lambda d: mc.Simplex(d.n).project(d.f), lambda d: projected(d.f))
add(
    "Simplex.distance: kl",
    lambda d: mc.Simplex(d.n).distance(d.p, d.other.probs, "kl"),
    lambda d: special.rel_entr(d.p, d.other.probs).sum(),
)
add(
    "Simplex.distance: js",
    lambda d: mc.Simplex(d.n).distance(d.p, d.other.probs, "js"),
    lambda d: jensenshannon(d.p, d.other.probs),
)
add(
    "Simplex.locate",
    lambda d: mc.Simplex(d.n).locate(d.p),
    lambda d: (d.p.min(), d.p.max(), np.log(d.p).mean(), special.entr(d.p).sum()),
)
add("boltzmann", lambda d: mc.mcmc.boltzmann(d.f, 2), lambda d: special.softmax(-2 * d.f))


def peaked(d):
    d.p = np.append(1 - 1e-6, d.p[1:] * 1e-6)
    return mc.Distribution.from_weights(d.p)


add = rows_for(Made.by(peaked), SIZES)
add(
    "Distribution.sample: nearly all mass on one state",
    lambda d: d.it.sample(d.n, rng=d.rng),
    lambda d: d.rng.choice(d.n, d.n, p=d.it.probs),
)


def crowd(d):
    d.first, d.second = d.rng.dirichlet(np.ones(10), (2, d.n // 4))
    d.dicts = [
        dict(zip(d.rng.choice(99, 10, False).tolist(), p.tolist(), strict=True))
        for p in d.first[: d.n // 40 + 1]
    ]


def mixed(dicts):
    total = Counter()
    for chances in dicts:
        for label, p in chances.items():
            total[label] += p / len(dicts)
    return total


add = rows_for(Made.by(crowd), SIZES, "many short ones")
add(
    "Simplex.project",
    lambda d: mc.Simplex(10).project(3 * d.first),
    lambda d: projected(3 * d.first),
)
add("mixture: dicts", lambda d: mc.mixture(d.dicts), lambda d: mixed(d.dicts))
add(
    "Simplex.distance: kl",
    lambda d: mc.Simplex(10).distance(d.first, d.second, "kl"),
    lambda d: special.rel_entr(d.first, d.second).sum(-1),
)


def switches(d):
    d.names = [f"x{k}" for k in range(d.n.bit_length())]
    d.rows = d.rng.integers(2, size=(d.n, len(d.names)))
    table = d.rng.random((2,) * len(d.names))
    return mc.Joint(table / table.sum(), dict.fromkeys(d.names, (0, 1)))


def tallied(rows):
    cells = np.ravel_multi_index(rows.T, shape := tuple(rows.max(axis=0) + 1))
    return np.bincount(cells, minlength=np.prod(shape)) / len(rows)


add = rows_for(Made.by(switches), SIZES, "many variables")
add(
    "Joint.from_samples",
    lambda d: mc.Joint.from_samples(d.rows, d.names),
    lambda d: tallied(d.rows),
)
add(
    "Joint.conditional",
    lambda d: d.it.conditional(d.names[-1], d.names[:-1]),
    lambda d: d.it.table / d.it.table.sum(-1, keepdims=True),
)


def table(d):
    d.table = d.p.reshape(2, 2, -1)
    d.variables = {"a": range(2), "b": range(2), "c": range(d.n // 4)}
    d.rows = d.rng.integers(10, size=(d.n, 3))
    joint = mc.Joint(d.table, d.variables)
    d.factors = joint.factorize()
    return joint


def information(t):
    return special.rel_entr(t, t.sum(0) * t.sum(1, keepdims=True) / t.sum((0, 1))).sum()


add = rows_for(Made.by(table), SIZES)
add("Joint", lambda d: mc.Joint(d.table, d.variables), lambda d: rescaled(d.table))
add(
    "Joint.from_samples",
    lambda d: mc.Joint.from_samples(d.rows, "abc"),
    lambda d: np.histogramdd(d.rows),
)
add("Joint.marginal", lambda d: d.it.marginal("c"), lambda d: d.table.sum((0, 1)))
add("Joint.given", lambda d: d.it.given(a=0), lambda d: d.table[0] / d.table[0].sum())
add(
    "Joint.conditional",
    lambda d: d.it.conditional("c", "a"),
    lambda d: (t := d.table.sum(1)) / t.sum(1, keepdims=True),
)
add(
    "Joint.factorize", lambda d: d.it.factorize(), lambda d: d.table / d.table.sum(2, keepdims=True)
)
add(
    "Joint.from_factors",
    lambda d: mc.Joint.from_factors(d.factors),
    lambda d: np.einsum("a,ab,abc->abc", *(f.table for f in d.factors)),
)
add(
    "Joint.mutual_information",
    lambda d: d.it.mutual_information("a", "b", "c"),
    lambda d: information(d.table),
)
add(
    "Joint.is_independent",
    lambda d: d.it.is_independent("a", "b", "c"),
    lambda d: np.allclose((t := d.table) * t.sum((0, 1)), t.sum(0) * t.sum(1, keepdims=True)),
)
add("Joint.count_parameters", lambda d: mc.Joint.count_parameters([2] * (d.n // 100), 1))


def batch(dtype, d):
    d.z = d.rng.normal(size=(d.n, 50_000 if d.n > 1 else 4)).astype(dtype)
    d.labels, d.scores = np.zeros(d.n, int), d.rng.random(d.z.shape[1]).astype(dtype)
    d.drawn = d.rng.integers(4, size=(d.n, 16))
    d.soft = logits.gumbel_softmax(d.z, 1)


def softmax(z):
    return special.softmax(z.astype(np.promote_types(z.dtype, "f4"), copy=False), -1)


def pulled(p, f):
    return p * (f - (p * f).sum(-1, keepdims=True))


def score_estimate(d):
    terms = np.zeros((*d.drawn.shape, d.z.shape[1]), "f4") - softmax(d.z)[:, None]
    terms[np.arange(d.n)[:, None], np.arange(16), d.drawn] += 1
    terms *= (d.drawn - d.drawn.mean(1, keepdims=True))[..., None]
    return terms.mean(1), terms.std(1)


for dtype in "float16", "float32", "float64":
    add = rows_for(Made.by(partial(batch, dtype)), (1, 8, 80), dtype)
    add("softmax", lambda d: logits.softmax(d.z), lambda d: softmax(d.z))
    add(
        "sample",
        lambda d: logits.sample(d.z, rng=d.rng),
        lambda d: (softmax(d.z).cumsum(1) < d.rng.random((d.n, 1))).sum(1),
    )

add("log_softmax", lambda d: logits.log_softmax(d.z), lambda d: special.log_softmax(d.z, -1))
add(
    "cross_entropy",
    lambda d: logits.cross_entropy(d.z, d.labels),
    lambda d: -special.log_softmax(d.z, -1)[range(d.n), d.labels],
)
add(
    "expectation_gradient",
    lambda d: logits.expectation_gradient(d.z, d.scores),
    lambda d: pulled(softmax(d.z), d.scores),
)
add("score_gradient", lambda d: logits.score_gradient(d.z, d.drawn, d.drawn), score_estimate)
add(
    "gumbel_softmax",
    lambda d: logits.gumbel_softmax(d.z, 0.5, rng=d.rng),
    lambda d: softmax((d.z + d.rng.gumbel(size=d.z.shape)) / 0.5),
)
add(
    "Relaxation.pullback",
    lambda d: d.soft.pullback(d.scores),
    lambda d: pulled(d.soft.points, d.scores) / 0.5,
)


def classified(d):
    d.z = d.rng.normal(size=(d.n, 10)).astype("f4")


add = rows_for(Made.by(classified), (1, 20_000, 200_000), "rows of 10")
add("softmax", lambda d: logits.softmax(d.z), lambda d: softmax(d.z))
add("sample: greedy", lambda d: logits.sample(d.z, temperature=0), lambda d: d.z.argmax(1))

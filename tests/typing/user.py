"""What a user's type checker sees. `mypy --strict --disallow-any-unimported` checks this file."""

from collections.abc import Hashable
from typing import assert_type

import numpy as np
import pandas as pd
import scipy.sparse as sp
from numpy.typing import NDArray

import markovcore as mc
from markovcore.estimate import Counts, FittedChain
from markovcore.sequence import Marker, NGram

Floats = NDArray[np.float64]


def chains() -> None:
    weather = mc.Chain([[0.8, 0.2], [0.4, 0.6]], ["sun", "rain"])
    assert_type(weather, mc.Chain[str])
    assert_type(mc.Chain(np.eye(2)), mc.Chain[int])
    assert_type(mc.Chain(sp.csr_array(np.eye(2))), mc.Chain[int])
    assert_type(mc.Chain({"a": {"a": 1.0}}), mc.Chain[str])
    assert_type(mc.Chain(pd.DataFrame()), mc.Chain[Hashable])
    assert_type(mc.Chain.from_weights(mc.Edges(["a"], ["b"]), dead_ends="absorb"), mc.Chain[str])
    assert_type(mc.Chain.from_rule(0, lambda k: {k: 1.0}), mc.Chain[int])
    assert_type(weather.lump(len), mc.Chain[int])
    assert_type(weather.stationary().top(1), list[tuple[str, float]])
    assert_type(weather.step({"sun": 1.0}).sample(rng=0), str)
    assert_type(weather.evolve([0.5, 0.5], 3), mc.Matrix[int, str])
    assert_type(weather.hitting_time(["rain"])["sun"], float)
    assert_type(weather.classes()[0].states[0], str)
    assert_type(weather.distance_to_stationarity(3), Floats)
    assert_type(mc.pagerank(weather, restart="sun"), mc.Distribution[str])
    assert_type(mc.load("model.npz", mc.Joint), mc.Joint)
    weather.step(3)  # type: ignore[arg-type]
    mc.Chain.from_weights([[1]], dead_ends="skip")  # type: ignore[call-overload]
    mc.Chains  # type: ignore[attr-defined]  # noqa: B018


def tables() -> None:
    coin = mc.Distribution({"heads": 0.5, "tails": 0.5})
    assert_type(coin, mc.Distribution[str])
    assert_type(mc.Distribution([0.5, 0.5]).mode(), int)
    assert_type(mc.Distribution(pd.Series([1.0])), mc.Distribution[Hashable])
    assert_type(mc.Distribution.from_logits([0.0], ["a"]).probs, Floats)
    assert_type(mc.mixture([coin, coin]).expectation(len), float)
    assert_type(mc.Simplex(2).distance([1, 0], [0, 1], "kl"), float)
    assert_type(mc.logits.sample([0.0, 1.0], top_k=1), int)
    assert_type(mc.logits.cross_entropy(np.eye(2), [0, 1]), Floats)


def models() -> None:
    assert_type(mc.fit(["a", "b"]), FittedChain[str])
    assert_type(mc.fit([["a", "b"]], end="end").counts, Counts[str])
    assert_type(mc.fit("abab", order=2), FittedChain[Hashable])
    assert_type(mc.fit(mc.estimate.count("ab") + mc.estimate.count("ba")), FittedChain[str])
    assert_type(mc.estimate.order_test("abab").pvalue, float)
    assert_type(NGram.fit([["a"]]).generate(), list[str | Marker])
    assert_type(mc.sequence.generate(lambda tokens: np.zeros(3), [0]), list[int])
    assert_type(mc.mcmc.boltzmann({"a": 0.0}), mc.Distribution[str])
    assert_type(mc.mcmc.ess(mc.mcmc.Ising.lattice((2, 2)).sample(1, 9).energy), float)
    assert_type(mc.models.ar1(3, 0.5, 1), mc.Chain[float])

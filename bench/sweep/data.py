"""Inputs whose parts are made when a row first asks for them."""

import pickle
from functools import cached_property, lru_cache
from typing import Any, Self

import inputs
import networkx as nx
import numpy as np
import pandas as pd

import markovcore as mc

LABELS = {
    "default labels": lambda n: None,
    "integer labels": lambda n: np.arange(n) * 7 + 1000,
    "string labels": lambda n: [f"s{k:07}" for k in range(n)],
    "tuple labels": lambda n: [divmod(k, 1000) for k in range(n)],
}


class Data:
    """`it` is the library's object, and the rest is what a user holds."""

    it: Any = None

    def __init__(self, n: int, labels: str = "default labels") -> None:
        self.n, self.rng, self.states = n, np.random.default_rng(n), LABELS[labels](n)
        self.first = 0 if self.states is None else self.states[0]

    @classmethod
    @lru_cache(maxsize=3)
    def of(cls, n: int, labels: str = "default labels") -> Self:
        return cls(n, labels)

    def renewed(self) -> Self:
        """The same, with nothing cached in the library's object."""
        self.it = pickle.loads(pickle.dumps(self.it))
        return self

    @cached_property
    def names(self) -> Any:
        if not isinstance(self.states, list):
            return np.arange(self.n) if self.states is None else self.states
        return np.fromiter(self.states, object)

    @cached_property
    def f(self) -> Any:
        return self.rng.random(self.n)

    @cached_property
    def p(self) -> Any:
        return self.rng.dirichlet(np.ones(self.n))

    @cached_property
    def by_label(self) -> dict[Any, float]:
        return dict(zip(self.names.tolist(), self.p.tolist(), strict=True))

    @cached_property
    def series(self) -> Any:
        return pd.Series(self.p, pd.Index(self.names, tupleize_cols=False))


class Vectors(Data):
    @cached_property
    def it(self) -> Any:
        return mc.Distribution(self.p, self.states)

    @cached_property
    def other(self) -> Any:
        return mc.Distribution.from_weights(self.f, self.it.states)

    @cached_property
    def samples(self) -> Any:
        return self.names[self.rng.integers(min(self.n, 1000), size=self.n)]

    @cached_property
    def listed(self) -> list[float]:
        return self.p.tolist()


class SparseChains(Data):
    @cached_property
    def matrix(self) -> Any:
        return inputs.sparse_chain(self.n).scipy()

    @cached_property
    def it(self) -> Any:
        return mc.Chain(self.matrix, self.states)

    @cached_property
    def coo(self) -> Any:
        return self.matrix.tocoo()

    @cached_property
    def csc(self) -> Any:
        return self.matrix.tocsc()

    @cached_property
    def columns(self) -> tuple[Any, Any, Any]:
        order = self.rng.permutation(self.coo.nnz)
        return (
            self.names[self.coo.row[order]],
            self.names[self.coo.col[order]],
            self.coo.data[order],
        )

    @cached_property
    def rows(self) -> dict[Any, dict[Any, float]]:
        return {
            s: {t: link["weight"] for t, link in row.items()} for s, row in self.graph.adjacency()
        }

    @cached_property
    def graph(self) -> Any:
        return nx.DiGraph(self.it.to_networkx())

    @cached_property
    def path(self) -> Any:
        """Labels that equal the states without being the same objects, as if read from a file."""
        return pickle.loads(pickle.dumps(self.it.simulate(self.first, 10 * self.n, rng=0)))


class DenseChains(Data):
    @cached_property
    def matrix(self) -> Any:
        return inputs.dense_chain(self.n)

    @cached_property
    def it(self) -> Any:
        return mc.Chain(self.matrix, self.states)

    @cached_property
    def path(self) -> Any:
        return self.rng.integers(self.n, size=self.n**2)

    @cached_property
    def listed(self) -> list[list[float]]:
        return self.matrix.tolist()

    @cached_property
    def frame(self) -> Any:
        return self.it.to_pandas().iloc[:, ::-1]


class Made(Data):
    """Any other input: `build(data)` gives the object, and may add attributes."""

    @classmethod
    def by(cls, build: Any) -> Any:
        @lru_cache(maxsize=3)
        def make(n: int) -> Made:
            data = cls(n)
            data.it = build(data)
            return data

        return make

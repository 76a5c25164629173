"""Categorical distributions over labelled states."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from math import prod
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from numpy.typing import NDArray

from markovcore._algorithms import draws, softmax
from markovcore._algorithms.distances import Metric, distance
from markovcore._algorithms.entropy import entropy
from markovcore._core.axes import is_labelled
from markovcore._core.codes import occurrences
from markovcore._core.encoding import as_states, encode
from markovcore._core.limits import require_memory
from markovcore._core.linear import dot, mean_slopes, variance
from markovcore._core.numbers import as_floats
from markovcore._core.scalars import array_shape, real_number, whole_number
from markovcore._core.states import States
from markovcore._core.streams import Seed, generator
from markovcore._core.tables import Vector
from markovcore._core.vectors import (
    Function,
    Labelled,
    Numbers,
    as_function,
    as_probabilities,
    by_state,
    refuse_where,
)
from markovcore._kernels import chosen
from markovcore._kernels.arrays import Floats, contiguous
from markovcore.errors import InputError

if TYPE_CHECKING:
    from markovcore._kernels.native.draws import Sampler


def _likeliest(distribution: Distribution[Any]) -> int:
    return int(distribution._values.argmax())


def _is_worth_sorting(samples: Any) -> bool:
    """Whether this is a column of numbers too far apart for a table, none of them missing."""
    is_column = (type(samples) is np.ndarray or hasattr(samples, "iloc")) and samples.ndim == 1
    if not is_column or samples.dtype.kind not in "fiu" or not len(array := np.asarray(samples)):
        return False
    if array.dtype.kind in "iu":
        return int(array[:100].max()) - int(array[:100].min()) > 4 * len(array)
    return samples.dtype.kind == "f" and not np.isnan(array).any()


def _sampler(distribution: Distribution[Any]) -> Sampler:
    return draws.sampler_of(distribution._values)


class Distribution[S: Hashable](Vector[S]):
    """A probability for each state. It is immutable, and iterates over its labels.

    `probs` is a list or array in the order of `states`, a mapping or a Series. It must sum to 1
    within 1e-5, and is then scaled to do so.

    >>> mc.Distribution({"heads": 0.25, "tails": 0.75})["tails"]
    0.75
    """

    __slots__ = ()

    @overload
    def __init__(self, probs: Numbers | Labelled[S], states: Iterable[S]) -> None: ...
    @overload
    def __init__(self, probs: Labelled[S], states: None = None) -> None: ...
    @overload
    def __init__(self: Distribution[int], probs: Numbers, states: None = None) -> None: ...
    def __init__(self, probs: Any, states: Iterable[Any] | None = None) -> None:
        self._adopt(*as_probabilities(probs, states, "probs"))

    @staticmethod
    def _read(probs: Any, states: States[Any] | None, name: str) -> Distribution[Any]:
        """An argument called `name`, as a distribution."""
        if isinstance(probs, Distribution):
            return probs
        return Distribution._wrap(*as_probabilities(probs, states, name))

    @overload
    @staticmethod
    def from_weights[T: Hashable](
        weights: Numbers | Labelled[T], states: Iterable[T]
    ) -> Distribution[T]: ...
    @overload
    @staticmethod
    def from_weights[T: Hashable](weights: Labelled[T], states: None = None) -> Distribution[T]: ...
    @overload
    @staticmethod
    def from_weights(weights: Numbers, states: None = None) -> Distribution[int]: ...
    @staticmethod
    def from_weights(weights: Any, states: Iterable[Any] | None = None) -> Distribution[Any]:
        """The distribution in proportion to counts, percentages or any weights.

        >>> mc.Distribution.from_weights([1, 3], "ab")
        Distribution({'a': 0.25, 'b': 0.75})
        """
        return Distribution._wrap(*as_probabilities(weights, states, "weights", weights=True))

    @overload
    @staticmethod
    def from_logits[T: Hashable](
        logits: Numbers | Labelled[T], states: Iterable[T], *, temperature: float = ...
    ) -> Distribution[T]: ...
    @overload
    @staticmethod
    def from_logits[T: Hashable](
        logits: Labelled[T], states: None = None, *, temperature: float = ...
    ) -> Distribution[T]: ...
    @overload
    @staticmethod
    def from_logits(
        logits: Numbers, states: None = None, *, temperature: float = ...
    ) -> Distribution[int]: ...
    @staticmethod
    def from_logits(
        logits: Any, states: Iterable[Any] | None = None, *, temperature: float = 1.0
    ) -> Distribution[Any]:
        """The softmax of `logits / temperature`. A logit of -inf has probability 0.

        Temperature 0 is the greedy limit, in which the largest logits share all the mass.

        >>> mc.Distribution.from_logits([1000, 1001])
        Distribution({0: 0.268941, 1: 0.731059})
        """
        scale = real_number(temperature, "temperature")
        values, labels = by_state(logits, states, "logits", absent=-np.inf)
        if not -np.inf < (top := values.max()) < np.inf:
            refuse_where(
                ~(values < np.inf), values, labels, "logits", "Give finite numbers or -inf."
            )
            raise InputError("logits is -inf at every state. Leave at least one unmasked.")
        return Distribution._wrap(softmax.tempered(values, float(top), scale), labels)

    @staticmethod
    def from_samples[T: Hashable](samples: Iterable[T]) -> Distribution[T]:
        """The share of each label among the samples. A missing value is an error.

        >>> mc.Distribution.from_samples("abba")
        Distribution({'a': 0.5, 'b': 0.5})
        """
        if _is_worth_sorting(samples):
            # Counting is quicker than finding a code for each sample.
            distinct, counts = np.unique_counts(np.asarray(samples))
            return Distribution._wrap(counts / counts.sum(), as_states(distinct))
        if isinstance(samples, set | frozenset):
            samples = list(samples)
        labels, (codes,) = encode({"samples": samples})
        if len(codes) == 0:
            raise InputError("samples is empty. Give at least one label.")
        if codes.min() < 0:
            raise InputError(f"samples has a missing value at position {codes.argmin()}. Drop it.")
        return Distribution._wrap(occurrences(codes, len(labels)) / len(codes), labels)

    @overload
    @staticmethod
    def uniform[T: Hashable](states: Iterable[T]) -> Distribution[T]: ...
    @overload
    @staticmethod
    def uniform(states: int) -> Distribution[int]: ...
    @staticmethod
    def uniform(states: Iterable[Any] | int) -> Distribution[Any]:
        """Equal chances for some labels, or for `range(states)`.

        >>> mc.Distribution.uniform(["up", "down"])
        Distribution({'up': 0.5, 'down': 0.5})
        """
        listed = states if isinstance(states, Iterable) else range(whole_number(states, "states"))
        labels = States.of(listed.keys() if isinstance(listed, Mapping) else listed)
        if not labels:
            raise InputError("states is empty. Give at least one state.")
        require_memory(8 * len(labels), "this distribution", "Give fewer states.")
        return Distribution._wrap(np.full(len(labels), 1 / len(labels)), labels)

    @property
    def probs(self) -> Floats:
        """The probabilities in state order, read-only."""
        return self._values.view()

    def top(self, k: int = 10) -> list[tuple[S, float]]:
        """The k likeliest states and their probabilities. Ties go to the earlier state.

        >>> mc.Distribution([0.2, 0.5, 0.3], "abc").top(2)
        [('b', 0.5), ('c', 0.3)]
        """
        best = draws.largest(self._values, whole_number(k, "k"))
        return list(zip(self._states.take(best), self._values[best].tolist(), strict=True))

    def mode(self) -> S:
        """The likeliest state; of several, the first."""
        return self._states[self._derived(_likeliest)]

    def entropy(self) -> float:
        """The mean of -ln p, in nats.

        >>> round(mc.Distribution([0.5, 0.5, 0]).entropy(), 4)
        0.6931
        """
        return float(entropy(self._values))

    def expectation(self, f: Function[S]) -> float:
        """The mean of f: numbers in state order or by label, or a function of the label.

        A state of probability 0 does not count: f may be infinite or missing, and is not called.

        >>> mc.Distribution([0.25, 0.75], [10, 20]).expectation(lambda x: x)
        17.5
        """
        values = as_function(f, self._states, finite=False, chances=self._values)
        if np.isnan(mean := dot(self._values, values)):
            raise InputError("f is both inf and -inf, so it has no mean. Give finite numbers.")
        return mean

    def variance(self, f: Function[S]) -> float:
        """The variance of f.

        >>> mc.Distribution([0.5, 0.5]).variance([1e9, 1e9 + 1])
        0.25
        """
        values = as_function(f, self._states, chances=self._values)
        return variance(values, self._values, self._derived(_likeliest))

    def expectation_gradient(self, f: Function[S]) -> Vector[S]:
        """The derivative of the mean of f by the logit of each state.

        >>> mc.Distribution([0.5, 0.5]).expectation_gradient([1, 0])
        Vector({0: 0.25, 1: -0.25})
        """
        values = as_function(f, self._states, chances=self._values)
        slopes = mean_slopes(values, self._values, self._derived(_likeliest))
        return Vector._wrap(slopes, self._states)

    def truncate(
        self, *, top_k: int | None = None, top_p: float | None = None, min_p: float | None = None
    ) -> Distribution[S]:
        """The likeliest states, renormalised. The others stay, with probability 0.

        `top_k` keeps k states. Of those, `top_p` keeps the fewest that hold that share of their
        mass, and then `min_p` those at least that many times as likely as the first. Of states
        that tie at a cut, the earlier are kept.

        >>> mc.Distribution([0.5, 0.25, 0.125, 0.125]).truncate(top_p=0.75)
        Distribution({0: 0.666667, 1: 0.333333, 2: 0, 3: 0})
        """
        rule = softmax.as_rule(len(self), 1, top_k, top_p, min_p)
        return Distribution._wrap(softmax.truncated(self._values, rule), self._states)

    def distance(self, other: Labelled[S] | Numbers, metric: Metric = "tv") -> float:
        """A distance of `Simplex.distance`. States are matched by label; one that is absent has
        probability 0. Plain numbers are in this distribution's order.

        >>> mc.Distribution({"a": 0.5, "b": 0.5}).distance({"b": 0.75, "c": 0.25})
        0.5
        """
        given = None if is_labelled(other) else self._states
        theirs = Distribution._read(other, given, "other")
        states = self._states.union([theirs.states])
        first, second = (by_state(d, states, "other")[0] for d in (self, theirs))
        return float(distance(first, second, metric))

    @overload
    def quantile(self, u: float) -> S: ...
    @overload
    def quantile(self, u: Numbers) -> NDArray[Any]: ...
    def quantile(self, u: Any) -> Any:
        """The first state whose cumulative probability exceeds u, for each u in [0, 1).

        Where u equals a cumulative probability, rounding decides between the two states.

        >>> mc.Distribution([0.5, 0.5], "ab").quantile(0.5)
        'b'
        """
        uniforms = as_floats(u, "u")
        for extreme in uniforms.min(initial=0), uniforms.max(initial=0):
            real_number(float(extreme), "u", 0, 1)
        flat = contiguous(uniforms.ravel(), np.float64)
        found = draws.labels_at(self._derived(_sampler), self._states, flat)
        return found.reshape(uniforms.shape) if uniforms.ndim else found.item()

    @overload
    def sample(self, size: None = None, *, replace: bool = True, rng: Seed = None) -> S: ...
    @overload
    def sample(
        self, size: int | tuple[int, ...], *, replace: bool = True, rng: Seed = None
    ) -> NDArray[Any]: ...
    def sample(self, size: Any = None, *, replace: bool = True, rng: Seed = None) -> Any:
        """One label, or an array of them: the quantiles of `rng.random(size)`.

        A draw takes constant time. Without replacement, each is from the states not yet drawn.

        >>> mc.Distribution([0.25, 0.75], "ab").sample(4, rng=0)
        array(['b', 'b', 'a', 'a'], dtype=object)
        """
        if size is None:
            draw, labels, kind = self._cache.get(chosen.get()) or self._drawer()
            label: S = labels[draw(rng if type(rng) is kind else generator(rng))]
            return label
        source = generator(rng)
        shape = array_shape(size)
        if replace:
            return draws.draw(self._derived(_sampler), self._states, prod(shape), source).reshape(
                shape
            )
        return self._states.at(draws.distinct(self._values, prod(shape), source)).reshape(shape)

    def _drawer(self) -> tuple[Any, ...]:
        """All that one draw needs, under the cheapest key: any further call would add a fifth."""
        parts = self._derived(_sampler).draw, self._states._items, np.random.Generator
        self._cache[chosen.get()] = parts
        return parts

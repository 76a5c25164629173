"""The token loop."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike

from markovcore import logits
from markovcore._algorithms.softmax import as_rule
from markovcore._core import arrow
from markovcore._core.axes import is_labelled
from markovcore._core.labels import as_list, plain
from markovcore._core.progress import progress
from markovcore._core.scalars import whole_number
from markovcore._core.streams import Seed, generator
from markovcore._core.vectors import Labelled, split_labelled
from markovcore.distribution import Distribution
from markovcore.errors import InputError
from markovcore.sequence._markers import END


@overload
def generate[S: Hashable](
    next_logits: Callable[[list[S]], Labelled[S]],
    prefix: Iterable[S] = ...,
    max_tokens: int = ...,
    *,
    temperature: float = ...,
    top_k: int | None = ...,
    top_p: float | None = ...,
    min_p: float | None = ...,
    end: Hashable | list[Any] = ...,
    window: int | None = ...,
    rng: Seed = ...,
) -> list[S]: ...
@overload
def generate(
    next_logits: Callable[[list[int]], ArrayLike],
    prefix: Iterable[int] = ...,
    max_tokens: int = ...,
    *,
    temperature: float = ...,
    top_k: int | None = ...,
    top_p: float | None = ...,
    min_p: float | None = ...,
    end: Hashable | list[Any] = ...,
    window: int | None = ...,
    rng: Seed = ...,
) -> list[int]: ...
def generate(
    next_logits: Callable[[list[Any]], Any],
    prefix: Iterable[Any] = (),
    max_tokens: int = 100,
    *,
    temperature: float = 1.0,
    top_k: int | None = None,
    top_p: float | None = None,
    min_p: float | None = None,
    end: Hashable | list[Any] = END,
    window: int | None = None,
    rng: Seed = None,
) -> list[Any]:
    """The tokens that a model puts after `prefix`, up to `end` or any of a list, which is left out.

    `next_logits` gets a new list of the tokens so far, or of the last `window` of them, which keeps
    the time linear over tens of thousands. It returns one row of logits, whose positions are the
    tokens; or logits by label; or a `Distribution`. Each token is drawn as `logits.sample` draws
    it, with one uniform.

    >>> mc.sequence.generate(lambda tokens: np.eye(5)[tokens[-1] + 1], [0], temperature=0, end=4)
    [1, 2, 3]
    """
    tokens, source = list(map(plain, as_list(prefix))), generator(rng)
    given = len(tokens)
    as_rule(1, temperature, top_k, top_p, min_p)
    most = whole_number(max_tokens, "max_tokens")
    shown = slice(None if window is None else -whole_number(window, "window", 1), None)
    is_many = isinstance(end, list | set | range) or getattr(end, "ndim", 0) > 0
    stops = set(map(plain, as_list(end) if is_many or arrow.is_column(end) else [end]))
    if isinstance(end, tuple | frozenset):
        stops.update(end)  # it may be one token, or several
    with progress("tokens", None, 1e5 * most) as advance:
        for _ in range(most):
            row, labels = next_logits(tokens[shown]), None
            if isinstance(row, Distribution):
                with np.errstate(divide="ignore"):
                    labels, row = row.states, np.log(row.probs)
            elif is_labelled(row):
                labels, row = split_labelled(row, "the logits")
            if np.ndim(row) != 1:
                raise InputError(
                    f"next_logits gave shape {np.shape(row)}. Return the last token's row alone."
                )
            place = logits.sample(
                row, temperature=temperature, top_k=top_k, top_p=top_p, min_p=min_p, rng=source
            )
            if (token := place if labels is None else labels[place]) in stops:
                break
            tokens.append(token)
            advance(1)
    return tokens[given:]

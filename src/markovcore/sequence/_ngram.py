"""N-gram language models."""

from __future__ import annotations

import os
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial
from itertools import compress
from typing import TYPE_CHECKING, Any, get_args, overload

import numpy as np

from markovcore._core.cached import Cached
from markovcore._core.codes import occurrences, recoded
from markovcore._core.files import replacing
from markovcore._core.labels import as_list, brief, is_collection, plain
from markovcore._core.limits import require_memory, require_states
from markovcore._core.progress import progress
from markovcore._core.scalars import one_of, real_number, whole_number
from markovcore._core.sequences import gathered, one_by_one
from markovcore._core.states import States
from markovcore._core.streams import Seed, generator
from markovcore._kernels import chosen, expect, kernels
from markovcore._kernels.arrays import Trie
from markovcore.chain import Chain
from markovcore.distribution import Distribution
from markovcore.errors import InputError, TooLargeError
from markovcore.sequence import _trie
from markovcore.sequence._arpa import arpa_text
from markovcore.sequence._generate import generate
from markovcore.sequence._markers import END, START, UNKNOWN, Marker
from markovcore.sequence._trie import Smoothing

if TYPE_CHECKING:
    from markovcore._kernels.native.ngrams import Reader, Scorer


# Tokens in one call of a kernel.
_STRETCH = 1 << 17


def _reader(model: NGram[Any]) -> Reader:
    numbers = {label: k for k, label in enumerate((*model.tokens, START))}
    return kernels.ngrams.Reader(model._trie, model.n, numbers, tuple(model.tokens), plain)


def _scorer(model: NGram[Any]) -> Scorer:
    return kernels.ngrams.Scorer(model._derived(_reader))


def _has_words(model: NGram[Any]) -> bool:
    return any(isinstance(token, str) and len(token) > 1 for token in model.tokens)


def _drawer(model: NGram[Any]) -> tuple[Callable[..., list[Any]], int]:
    """What draws tokens after a context, and the context that a sequence opens with."""
    reader = model._derived(_reader)
    return partial(reader.generate, _trie.cumulative(model._trie)), reader.context([])


def _is_line(token: object) -> bool:
    return isinstance(token, str) and " " in token.strip()


def _not_tokens(labels: object) -> InputError:
    return InputError(f"{brief(labels)} is not one sequence. Give a string, or a list of tokens.")


class NGram[S: Hashable](Cached):
    """A model in which each token depends on the n - 1 before it. `NGram.fit` makes it.

    Every sequence begins after `START` and is closed by `END`, and a token that the model does
    not know is `UNKNOWN`. Wherever one sequence is asked for, a string is its characters.

    >>> model = mc.sequence.NGram.fit([["a", "b"], ["a", "c"]], n=2, discount=0.5)
    >>> model.next(["a"])
    Distribution({'a': 0.09, 'b': 0.34, 'c': 0.34, END: 0.19, UNKNOWN: 0.04})
    """

    __slots__ = ("_n", "_tokens", "_trie")

    def __init__(self, trie: Trie, tokens: States[S | Marker], n: int) -> None:
        super().__init__()
        self._trie, self._tokens, self._n = trie, tokens, n

    def __reduce__(self) -> tuple[Any, ...]:
        return NGram, (self._trie, self._tokens, self._n)

    @overload
    @staticmethod
    def fit[T: Hashable](
        sequences: Iterable[list[T]] | Sequence[T],
        n: int = ...,
        *,
        smoothing: Smoothing | None = ...,
        discount: float | Sequence[float] | None = ...,
        k: float | None = ...,
        min_count: int = ...,
    ) -> NGram[T]: ...
    @overload
    @staticmethod
    def fit(
        sequences: Iterable[Any],
        n: int = ...,
        *,
        smoothing: Smoothing | None = ...,
        discount: float | Sequence[float] | None = ...,
        k: float | None = ...,
        min_count: int = ...,
    ) -> NGram[Hashable]: ...
    @staticmethod
    def fit(
        sequences: Iterable[Any],
        n: int = 3,
        *,
        smoothing: Smoothing | None = "kneser-ney",
        discount: float | Sequence[float] | None = None,
        k: float | None = None,
        min_count: int = 1,
    ) -> NGram[Any]:
        """The model of one sequence or many, read as `mc.fit` reads them.

        `"kneser-ney"` is interpolated and modified: it has discounts for counts of 1, 2, and 3 or
        more at each order. They are estimated, or 0.5, 1 and 1.5 where the corpus is too small
        for that; `discount` fixes them, as one number or three. `"add-k"` adds `k`, by default 1,
        to every count. `"none"` uses the counts of the longest context that was seen. Tokens seen
        fewer than `min_count` times become `UNKNOWN`.
        """
        length = whole_number(n, "n", 1)
        if length > _trie.MOST_N:
            raise TooLargeError(f"n is {length:,}. Give at most {_trie.MOST_N}.")
        kind = one_of(smoothing or "none", "smoothing", get_args(Smoothing))
        setting, least = _setting(kind, discount, k), whole_number(min_count, "min_count", 1)
        data = gathered(sequences)
        if data.gaps:
            gap = int(data.ends.searchsorted(data.codes.argmin(), "right"))
            raise InputError(
                f"sequence {gap} has a missing value. Split it there, or write UNKNOWN."
            )
        if not len(data.codes):
            raise InputError(
                f"the corpus, taken for {data.describe()}, is empty. Give some tokens."
            )
        markers = {label: k for k, label in enumerate(data.states) if type(label) is Marker}
        if START in markers or END in markers:
            raise InputError("the corpus holds START or END. The model adds those: leave them out.")
        total = len(data.codes) + 2 * len(data.ends)
        require_states(total * length)
        require_memory(40 * total * length, f"a model with n = {length:,}", "Lower n.")
        expect(total)
        known = occurrences(data.codes, len(data.states), data.low) >= least
        known[list(markers.values())] = False
        labels = States((*compress(data.states, known.tolist()), END, UNKNOWN))
        size = len(labels)
        numbers = np.where(known, np.cumsum(known) - 1, size - 1).astype(np.int32)
        places = np.column_stack([data.starts(), data.ends]).ravel()
        tokens = recoded(data.codes, numbers, data.low)
        tokens = np.insert(tokens, places, np.tile([size, size - 2], len(data.ends)))
        del data
        with progress("n-gram orders", 2 * length - 1, 100 * total) as advance:
            return NGram(_trie.build(tokens, size, length, kind, setting, advance), labels, length)

    @property
    def n(self) -> int:
        """The length of the longest n-grams."""
        return self._n

    @property
    def tokens(self) -> States[S | Marker]:
        """The known tokens, sorted if they can be, then `END` and `UNKNOWN`."""
        return self._tokens

    def __repr__(self) -> str:
        sizes = f"{len(self._tokens):,} tokens, {len(self._trie.probs) - 1:,} n-grams"
        return f"<NGram: n = {self._n}, {sizes}>"

    def _listed(self, sequence: Any) -> list[Any]:
        """One sequence as a list."""
        if isinstance(sequence, str) and sequence and self._derived(_has_words):
            raise InputError(
                f"{brief(sequence)} would be read as characters, but this model's tokens are "
                "words. Give a list of them."
            )
        if not is_collection(sequence):
            raise _not_tokens(sequence)
        return as_list(sequence)

    def _context(self, labels: Iterable[Any]) -> int:
        try:
            listed = labels if type(labels) is list else self._listed(labels)
            return self._derived(_reader).context(listed[-self._n :])
        except TypeError:
            raise _not_tokens(labels) from None

    def next(self, context: Iterable[S | Marker] = ()) -> Distribution[S | Marker]:
        """The distribution of the token after `context`, which is the sequence so far."""
        return Distribution._wrap(self._derived(_reader).row(self._context(context)), self._tokens)

    def log_prob(self, sequence: Iterable[S | Marker]) -> float:
        """The natural log of the probability of one whole sequence, its `END` included.

        >>> round(mc.sequence.NGram.fit([["a"], ["b"]], smoothing="none").log_prob("a"), 4)
        -0.6931
        """
        # Kept under the cheapest key, as a further call would cost as much as two tokens.
        if (score := self._cache.get(chosen.get())) is None:
            score = self._cache[chosen.get()] = self._derived(_scorer).score
        try:
            total: float = score(sequence if type(sequence) is list else self._listed(sequence))
        except TypeError:
            raise _not_tokens(sequence) from None
        return total

    def perplexity(self, sequences: Iterable[Any]) -> float:
        """e to the mean of -ln p, over the tokens of one sequence or many.

        As in KenLM, each `END` is scored and counted, `START` is not, and unknown tokens are.
        """
        total, count, known, score = 0.0, 0, False, self._derived(_scorer).score
        for sequence in one_by_one(sequences):
            labels = sequence if type(sequence) is list else self._listed(sequence)
            try:
                total += score(labels)
            except TypeError:
                raise _not_tokens(labels) from None
            if sequence is sequences:
                self._require_split(labels)
            count += len(labels) + 1
            known = known or any(plain(token) in self._tokens for token in labels)
        if not known:
            raise InputError(
                f"the model knows no token of {brief(sequences)}. Give a list of tokens for each "
                "sequence, split as the corpus was."
            )
        with np.errstate(over="ignore"):
            return float(np.exp(-total / count))

    def _require_split(self, labels: list[Any]) -> None:
        """Lines of text would be scored as so many unknown tokens."""
        lines = list(filter(_is_line, some := labels[:200]))
        if 2 * len(lines) >= len(some) and not any(map(_is_line, self._tokens)):
            raise InputError(
                f"{brief(lines[0])} is given as one token, but no token of the model has several "
                "words. Give a list of tokens for each sequence, split as the corpus was."
            )

    def generate(
        self,
        prefix: Iterable[S | Marker] = (),
        max_tokens: int = 100,
        *,
        temperature: float = 1.0,
        top_k: int | None = None,
        top_p: float | None = None,
        min_p: float | None = None,
        rng: Seed = None,
    ) -> list[S | Marker]:
        """The tokens that follow `prefix`, up to `END`, which is left out.

        Each is drawn from `next` by the sampling rule, so a smoothed model may give `UNKNOWN`.
        That takes logarithmic time, or with a temperature or a cut one pass over the tokens.

        >>> mc.sequence.NGram.fit("abcd").generate("a", temperature=0)
        ['b', 'c', 'd']
        """
        most, source = whole_number(max_tokens, "max_tokens"), generator(rng)
        after: Callable[..., list[Any]]
        if temperature == 1 and top_k is None and top_p is None and min_p is None:
            after, stretch = self._drawn, _STRETCH
        else:
            cuts: dict[str, Any] = {"top_k": top_k, "top_p": top_p, "min_p": min_p}
            # The token loop copies what it has at each step, so it is given short stretches.
            after, stretch = partial(generate, self.next, temperature=temperature, **cuts), 512
            prefix = self._listed(prefix)
        out = after(prefix, min(most, stretch), rng=source)
        for done in range(stretch, most, stretch):
            if len(out) < done:
                break
            out += after(out[-self._n :], min(most - done, stretch), rng=source)
        return out

    def _drawn(self, prefix: Iterable[Any], most: int, *, rng: np.random.Generator) -> list[Any]:
        draw, opening = self._derived(_drawer)
        is_empty = type(prefix) is tuple and not prefix
        return draw(opening if is_empty else self._context(prefix), most, rng)

    def to_chain(self) -> Chain[tuple[S | Marker, ...]]:
        """The chain of contexts, from `(START,)` to the absorbing `(END,)`.

        A state is the longest known run of fewer than n tokens that the sequence ends with, so at
        n = 1 it starts from `()`. Smoothing links each state to every token, which raises
        `TooLargeError` for a large vocabulary.

        >>> mc.sequence.NGram.fit("aab", n=2, smoothing="none").to_chain()[("a",), ("b",)]
        0.5
        """
        matrix, nodes = _trie.context_chain(self._trie)
        labels: tuple[Any, ...] = (*self._tokens, START)
        runs: list[tuple[Any, ...]] = [()]
        for _, own, parents in _trie.generations(self._trie):
            if own.start <= nodes[-1]:
                pairs = zip(parents.tolist(), self._trie.tokens[own].tolist(), strict=True)
                runs += [(*runs[parent], labels[token]) for parent, token in pairs]
        return Chain._wrap(matrix, States(tuple(runs[node] for node in nodes.tolist())))

    def to_arpa(self, path: str | os.PathLike[str]) -> None:
        """Write the model in UTF-8, in the ARPA format that KenLM and SRILM read.

        A token is written as its text, with white space as `%20` and the like. So are the
        brackets of a user's own `<s>`, `</s>` or `<unk>`.
        """
        with replacing(path) as file:
            file.writelines(text.encode() for text in arpa_text(self._trie, (*self._tokens, START)))


def _setting(smoothing: Smoothing, discount: Any, k: float | None) -> tuple[float, ...] | None:
    for name, value, owner in ("discount", discount, "kneser-ney"), ("k", k, "add-k"):
        if value is not None and smoothing != owner:
            raise InputError(f"{name} belongs to smoothing={owner!r}. Leave it out, or use that.")
    if smoothing == "add-k":
        return (real_number(1 if k is None else k, "k", 1e-100, 1e100),)
    if discount is None:
        return None
    three = list(discount) if is_collection(discount) else [discount] * 3
    if len(three) != 3:
        raise InputError(f"discount has {len(three)} numbers. Give one, or three.")
    return tuple(real_number(d, "discount", 0, most, "(]") for most, d in enumerate(three, 1))

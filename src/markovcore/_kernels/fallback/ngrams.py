"""Scoring and generation on a trie of n-grams.

Node 0 is the empty n-gram, and node 1 + t is token t; the last tokens are the end, the unknown
and the start. Longer n-grams follow, by length and then in order, so the children of a node lie
from `firsts[node]` to before `firsts[node + 1]`. Each node has its last token, the node of its
suffix and its probability. A context, any node short of the full length, also has the backoff
by which its suffix's probabilities are multiplied where it has no child.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable
from math import inf, log
from typing import Any

import numpy as np

from markovcore._kernels.arrays import Floats, Ints, Trie
from markovcore._kernels.fallback.rows import locate


class Reader:
    """Reads a trie. `numbers` maps labels to tokens, and `labels` maps them back.

    Labels are looked up as `plain` gives them, which must leave a str, int or tuple as it is.
    """

    def __init__(
        self,
        trie: Trie,
        n: int,
        numbers: dict[Any, int],
        labels: tuple[Any, ...],
        plain: Callable[[Any], Any],
    ) -> None:
        self._trie, self._numbers, self._labels, self._plain = trie, numbers, labels, plain
        self._firsts, self._tokens, self._suffixes = (array.data for array in trie[:3])
        self._size = self._firsts[1] - 2
        self._start = self._settled(self._size + 1)

    def _settled(self, node: int) -> int:
        return node if node < len(self._trie.backoffs) else self._suffixes[node]

    def _follow(self, context: int, token: int) -> tuple[int, float]:
        weight, node = 1.0, token + 1
        while context:
            last = self._firsts[context + 1]
            found = bisect_left(self._tokens, token, self._firsts[context], last)
            if found < last and self._tokens[found] == token:
                node = found
                break
            weight *= self._trie.backoffs.item(context)
            context = self._suffixes[context]
        return self._settled(node), weight * self._trie.probs.item(node)

    def _numbered(self, labels: list[Any]) -> list[int]:
        get, plain, unknown = self._numbers.get, self._plain, self._size - 1
        return [get(x if type(x) is str else plain(x), unknown) for x in labels]

    def context(self, labels: list[Any]) -> int:
        """The node of the longest known context after a sequence that starts with `labels`."""
        context = self._start
        for token in self._numbered(labels):
            context, _ = self._follow(context, token)
        return context

    def row(self, context: int) -> Floats:
        """The probability of each token after a context."""
        if context == 0:
            return self._trie.probs[1 : self._size + 1].copy()
        children = slice(self._firsts[context], self._firsts[context + 1])
        out = self.row(self._suffixes[context]) * float(self._trie.backoffs[context])
        out[self._trie.tokens[children]] = self._trie.probs[children]
        return out

    def _draw(self, cumulative: Floats, context: int, u: float) -> int:
        while True:
            first, last = self._firsts[context], self._firsts[context + 1]
            node = bisect_right(cumulative.data, u, first, last)
            backoff = self._trie.backoffs.item(context) if context else 0
            if backoff == 0 or (node < last and u >= cumulative[node] - self._trie.probs[node]):
                node = min(node, last - 1)
                while self._trie.probs[node] == 0:
                    node -= 1
                return self._tokens[node]
            # Between two children the distribution is the suffix's, scaled.
            if node > first:
                u = cumulative[self._suffixes[node - 1]] + (u - cumulative[node - 1]) / backoff
            else:
                u /= backoff
            context = self._suffixes[context]

    def generate(
        self, cumulative: Floats, context: int, most: int, generator: np.random.Generator
    ) -> list[Any]:
        """Up to `most` labels before the end, by the sampling rule with one uniform for each.

        `cumulative` is each node's probability plus those of all earlier tokens in its context.
        """
        out: list[Any] = []
        while len(out) < most:
            if (token := self._draw(cumulative, context, generator.random())) == self._size - 2:
                break
            out.append(self._labels[token])
            context, _ = self._follow(context, token)
        return out


class Scorer:
    """Scores sequences. The native twin builds a hash table of 53 bytes an n-gram for it."""

    def __init__(self, model: Reader) -> None:
        self._model = model

    def score(self, labels: list[Any]) -> float:
        """The log probability of one sequence and its end."""
        model = self._model
        tokens = [*model._numbered(labels), model._size - 2]
        if len(tokens) > 300:
            with np.errstate(divide="ignore"):
                return float(np.log(self._chances(np.array(tokens))).sum())
        context, total = model._start, 0.0
        for token in tokens:
            context, prob = model._follow(context, token)
            total += log(prob) if prob else -inf
        return total

    def _chances(self, tokens: Ints) -> Floats:
        """Each token's probability, refined for all places at once by ever longer contexts."""
        firsts, children, _, probs, backoffs = self._model._trie
        chances, places = probs[tokens + 1], np.arange(len(tokens))
        contexts = np.append(self._model._size, tokens[:-1]) + 1
        while (kept := (places < len(tokens)) & (contexts >= 0) & (contexts < len(backoffs))).any():
            places, contexts = places[kept], contexts[kept]
            nodes = locate(firsts, children, contexts, tokens[places])
            chances[places] = np.where(
                nodes < 0, chances[places] * backoffs[contexts], probs[nodes]
            )
            places, contexts = places + 1, nodes
        return chances

"""The check of a stored trie, whose indices the kernels will trust."""

import numpy as np

from markovcore._kernels.arrays import Trie, sums_at
from markovcore.sequence._trie import MOST_N, generations
from markovcore.storage._archive import require


def check_trie(trie: Trie, size: int, n: int) -> None:
    """Refuse arrays that are not a model of `size` tokens and n-grams up to that length."""
    firsts, tokens, suffixes, probs, backoffs = trie
    fault = "its n-grams do not form a trie"
    require(len(tokens) == len(suffixes) == len(probs) == firsts[-1] and n <= MOST_N, fault)
    require(len(firsts) == len(backoffs) + 1 and firsts[:2].tolist() == [1, size + 2], fault)
    require((firsts[1:] >= firsts[:-1]).all() and not suffixes[: size + 2].any(), fault)
    require(np.array_equal(tokens[1 : size + 2], np.arange(size + 1)), fault)
    require(
        ((probs >= 0) & (probs <= 1 + 1e-9)).all() and probs[0] > 0 == probs[size + 1],
        "a probability is out of range",
    )
    require(((backoffs >= 0) & (backoffs <= 1 + 1e-9)).all(), "a backoff is out of range")
    for length, (above, own, parents) in enumerate(generations(trie), 1):
        require(length <= n and above.stop <= len(backoffs) and own.start == above.stop, fault)
        require(len(backoffs) >= own.stop or length == n, fault)
        shorter, weights = suffixes[own], backoffs[above] * (length > 1)
        if length > 1:
            require(
                (
                    (shorter >= firsts[suffixes[parents]])
                    & (shorter < firsts[suffixes[parents] + 1])
                ).all(),
                fault,
            )
            require(
                np.array_equal(tokens[shorter], tokens[own]) and (tokens[own] < size).all(), fault
            )
            require((np.diff(parents * np.int64(size) + tokens[own]) > 0).all(), fault)
        direct = probs[own] - weights[parents - above.start] * probs[shorter]
        totals = sums_at(parents - above.start, direct, len(weights)) + weights
        require((abs(totals - 1) < 1e-8).all(), "a context's probabilities do not sum to 1")
    require(own.stop == len(probs), fault)

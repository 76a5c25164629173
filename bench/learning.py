"""Fitting chains and n-gram models."""

import tempfile
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import inputs
import numpy as np
from harness import Call, Job, Row, close

import markovcore as mc


def integers(n: int, scale: float, skewed: bool = False) -> Job:
    rng, size, weights = np.random.default_rng(0), int(1e7 * scale), inputs.zipf(n)
    x = rng.choice(n, size, p=weights / weights.sum()) if skewed else rng.integers(n, size=size)

    def few() -> Call:
        from scipy.sparse import coo_array

        ones = np.ones(len(x) - 1, np.int32)
        return lambda: coo_array((ones, (x[:-1], x[1:])), (n, n)).toarray()

    def many() -> Call:
        return lambda: np.unique(x[:-1] * n + x[1:], return_counts=True)[1]

    def agree(ours: Any, theirs: Any) -> bool:
        return close(0)(ours.counts.to_scipy().data, theirs)

    return Job(lambda: mc.fit(x, dead_ends="absorb"), few if n <= 100 else many, agree, len(x))


def strings(scale: float, skewed: bool = False) -> Job:
    rng, size, weights = np.random.default_rng(0), int(1e6 * scale), inputs.zipf(1000)
    if skewed:
        names = (
            f"/shop/section-{k % 7}/item/{k}"
            for k in rng.choice(1000, size, p=weights / weights.sum())
        )
    else:
        names = (f"page{k:02}" for k in rng.integers(100, size=size))
    labels = " ".join(names).split()

    def peer() -> Call:
        def call() -> Any:
            numbers = {label: k for k, label in enumerate(sorted(set(labels)))}
            x = np.fromiter(map(numbers.__getitem__, labels), np.int64, len(labels))
            return np.bincount(x[:-1] * len(numbers) + x[1:], minlength=len(numbers) ** 2)

        return call

    return Job(
        lambda: mc.fit(labels), peer, lambda a, b: close(0)(a.counts.to_numpy(), b), len(labels)
    )


@lru_cache(maxsize=2)
def corpus(words: int, seed: int = 0, terse: bool = False) -> list[list[str]]:
    """Sentences of Zipf-distributed words, half of which follow from the word before.

    They have 20 words of 50,000 on average, or if `terse`, 8 of 2,000.
    """
    rng, kinds = np.random.default_rng(seed), 2000 if terse else 50_000
    ranks = np.exp(rng.uniform(0, np.log(kinds), words)).astype(int)
    follows = np.flatnonzero(rng.random(words - 1) < 0.5)
    ranks[follows + 1] = (ranks[follows] * 31 + ranks[follows + 1] % 4) % (kinds // 10)
    text = np.array([f"w{k}" for k in range(kinds)], object)[ranks]
    cuts = np.flatnonzero(rng.random(words - 1) < (0.125 if terse else 0.05)) + 1
    return [" ".join(sentence).split() for sentence in np.split(text, cuts)]


def trigrams(words: int, scale: float, terse: bool = False) -> Job:
    sentences = corpus(int(words * scale), 0, terse)

    def peer() -> Call:
        import markovify

        return lambda: markovify.Chain(sentences, 2)

    def agree(ours: Any, theirs: Any) -> bool:
        return len(ours.tokens) - 1 == len({word for row in theirs.model.values() for word in row})

    return Job(lambda: mc.sequence.NGram.fit(sentences), peer, agree, words * scale)


def generating(scale: float, terse: bool = False) -> Job:
    sentences, words = corpus(int(1e6 * scale), 0, terse), int(100_000 * scale)
    model, rng = mc.sequence.NGram.fit(sentences), np.random.default_rng(0)

    def mean_length(sentence: Call) -> float:
        made = count = 0
        while made < words:
            made, count = made + len(sentence()), count + 1
        return made / count

    def peer() -> Call:
        import markovify

        return partial(mean_length, markovify.Chain(sentences, 2).compile().walk)

    ours = partial(mean_length, lambda: model.generate(max_tokens=1000, rng=rng))
    return Job(ours, peer, close(0.5), words)


def scoring(together: bool, scale: float, terse: bool = False) -> Job:
    model = mc.sequence.NGram.fit(corpus(int(1e6 * scale), 0, terse))
    held = corpus(int(2e5 * scale), 1, terse)
    words = sum(map(len, held)) + len(held)

    def peer() -> Call:
        import kenlm

        with tempfile.TemporaryDirectory() as folder:
            model.to_arpa(path := Path(folder) / "model.arpa")
            quiet = kenlm.Config()
            quiet.show_progress, quiet.arpa_complain = False, kenlm.ARPALoadComplain.NONE
            theirs, lines = kenlm.Model(str(path), quiet), [" ".join(line) for line in held]
        return lambda: 10 ** (-sum(map(theirs.score, lines)) / words)

    def ours() -> Any:
        return (
            model.perplexity(held) if together else np.exp(-sum(map(model.log_prob, held)) / words)
        )

    return Job(ours, peer, close(1e-5), words)


ROWS = [
    Row("fit: 1e7 integers, 100 states", partial(integers, 100), "item", "SciPy coo_array", 2, 0.1),
    Row("fit: 1e7 integers, 1e5 states", partial(integers, 10**5), "item", "NumPy unique", 2, 0.1),
    Row(
        "fit: 1e7 integers, 100 states, Zipf",
        partial(integers, 100, skewed=True),
        "item",
        "SciPy coo_array",
        2,
        0.1,
    ),
    Row(
        "fit: 1e7 integers, 1e5 states, Zipf",
        partial(integers, 10**5, skewed=True),
        "item",
        "NumPy unique",
        2,
        0.1,
    ),
    Row("fit: a list of 1e6 strings", strings, "item", "dict and bincount", 2),
    Row(
        "fit: a list of 1e6 paths, Zipf",
        partial(strings, skewed=True),
        "item",
        "dict and bincount",
        2,
    ),
    Row("trigrams: fit 1e6 words", partial(trigrams, 10**6), "word", "markovify", 3, 0.1),
    Row("trigrams: generate sentences", generating, "word", "markovify, compiled", 2, 0.1),
    Row("trigrams: score a corpus", partial(scoring, True), "word", "KenLM", 1, 0.1),
    Row("trigrams: score each sentence", partial(scoring, False), "word", "KenLM", 1, 0.1),
]
ROWS += [
    replace(row, name=f"{row.name}, terse", build=partial(row.build, terse=True))
    for row in ROWS
    if row.name.startswith("trigrams")
]

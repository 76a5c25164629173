"""The ARPA text format of n-gram models."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from markovcore._core.labels import brief
from markovcore._kernels.arrays import Trie
from markovcore.errors import InputError
from markovcore.sequence._markers import Marker
from markovcore.sequence._trie import generations

_LINES = 1 << 16
_RESERVED = {"<s>", "</s>", "<unk>", "<UNK>"}


def _word(label: Any) -> str:
    text = str(label)
    if isinstance(label, Marker):
        return text
    unsafe = "[<>]" if text in _RESERVED else r"[\s\0]"
    return (
        re.sub(unsafe, lambda found: "".join(f"%{b:02X}" for b in found[0].encode()), text) or "%"
    )


def arpa_text(trie: Trie, labels: Sequence[Any]) -> Iterator[str]:
    """The file, in pieces."""
    words, owners = [_word(label) for label in labels], dict[str, Any]()
    for word, label in zip(words, labels, strict=True):
        if owners.setdefault(word, label) is not label:
            raise InputError(
                f"the tokens {brief(owners[word])} and {brief(label)} would both be written "
                f"{word}. Rename one, or use mc.save."
            )
    levels = [level for level in generations(trie) if len(level[2])]
    yield "\\data\\\n"
    yield "".join(f"ngram {k}={len(level[2])}\n" for k, level in enumerate(levels, 1))
    earlier = [""]
    for k, (above, own, parents) in enumerate(levels, 1):
        yield f"\n\\{k}-grams:\n"
        texts: list[str] = []
        for first in range(own.start, own.stop, _LINES):
            part = slice(first, min(first + _LINES, own.stop))
            heads = (parents[first - own.start :][:_LINES] - above.start).tolist()
            grams = [
                earlier[a] + words[b]
                for a, b in zip(heads, trie.tokens[part].tolist(), strict=True)
            ]
            tails = ["\n"] * len(grams)
            if k < len(levels):
                tails = [f"\t{weight:.9g}\n" for weight in _log10(trie.backoffs[part])]
                texts += [gram + " " for gram in grams]
            lines = zip(_log10(trie.probs[part]), grams, tails, strict=True)
            yield "".join([f"{prob:.9g}\t{gram}{tail}" for prob, gram, tail in lines])
        earlier = texts
    yield "\n\\end\\\n"


def _log10(values: Any) -> Any:
    """The format writes the logarithm of 0 as -99."""
    return np.log10(np.clip(values, 1e-99, 1)).tolist()

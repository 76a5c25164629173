"""Markov's study of vowels, on any text: python examples/vowels.py [text.txt]

Without a file it reads some of Python's own documentation.
"""

import sys
from pathlib import Path
from pydoc_data.topics import topics

import markovcore as mc

VOWELS = "aeiouyаеёиоуыэюяй"  # noqa: RUF001

text = Path(sys.argv[1]).read_text("utf-8") if len(sys.argv) > 1 else " ".join(topics.values())
letters = [c for c in text.lower() if c.isalpha() and c not in "ъь"][:20_000]
kinds = "".join("v" if letter in VOWELS else "c" for letter in letters)

chain = mc.fit(kinds)
print(f"a vowel follows a vowel with {chain['v', 'v']:.3f}, a consonant with {chain['c', 'v']:.3f}")

test = mc.estimate.order_test(kinds)
for kind in "vc":
    run = (kind, kind), kind
    print(
        f"{kind * 3}: first order predicts {test.expected[run]:.0f}; found {test.observed[run]:.0f}"
    )
print(f"first order is {'rejected' if test.pvalue < 0.01 else 'not rejected'}: {test}")

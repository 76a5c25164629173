"""A word model with held-out perplexity: python examples/text_model.py [text.txt]

Without a file it reads some of Python's own documentation.
"""

import sys
from pathlib import Path
from pydoc_data.topics import topics

import markovcore as mc

text = Path(sys.argv[1]).read_text("utf-8") if len(sys.argv) > 1 else "\n".join(topics.values())
lines = [line.split() for line in dict.fromkeys(text.lower().splitlines()) if line.strip()]
cut = len(lines) * 9 // 10

for n in 1, 2, 3:
    model = mc.sequence.NGram.fit(lines[:cut], n)
    print(f"n = {n}: held-out perplexity {model.perplexity(lines[cut:]):.0f}")
print("the", *model.generate(["the"], 20, temperature=0.8, top_k=40, rng=1))

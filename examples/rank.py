"""Print the ten highest pages of an edge list: python examples/rank.py [edges.txt]

The file has the numbers of a source and a target on each line, and comments that start with #.
Without a file, a random graph is ranked.
"""

import sys

import numpy as np

import markovcore as mc

if len(sys.argv) > 1:
    sources, targets = np.loadtxt(sys.argv[1], dtype=int, usecols=(0, 1), ndmin=2).T
else:
    rng = np.random.default_rng(0)
    sources, targets = rng.integers(1000, size=9000), rng.geometric(0.01, size=9000)

ranks = mc.pagerank(mc.Edges(sources, targets))
print(f"{len(ranks):,} pages, on the {mc.backend()} backend")
for page, score in ranks.top(10):
    print(f"{page:>8}  {score:.8f}")

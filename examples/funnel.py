"""Conversion and expected steps from an event log, with intervals.

python examples/funnel.py [log.csv START GOAL] reads the columns page, user and time. Without
arguments it makes a log of its own.
"""

import sys

import numpy as np

import markovcore as mc

if len(sys.argv) > 1:
    log = np.genfromtxt(sys.argv[1], None, delimiter=",", names=True, encoding="utf-8-sig")
    pages, users, times = log["page"], log["user"], log["time"]
    start, goal = sys.argv[2:]
else:
    links = {"home": {"item": 7, "gone": 3}, "item": {"home": 3, "paid": 4, "gone": 3}}
    paths = mc.Chain.from_weights(links, dead_ends="absorb").simulate(
        "home", 40, walkers=2000, rng=0
    )
    users, times = np.nonzero(np.insert(paths[:, 1:] != paths[:, :-1], 0, True, axis=1))
    pages, start, goal = paths[users, times], "home", "paid"


def funnel(chain):
    return chain.hitting_probability(goal)[start], chain.hitting_time("END")[start] - 1


reading = {"groups": users, "times": times, "end": "END"}
chain = mc.fit(pages, **reading)
resampled = mc.estimate.bootstrap(funnel, pages, 300, rng=0, **reading)
print(f"{len(pages):,} events on {len(chain) - 1} pages")
for name, value, values in zip(["conversion", "steps"], funnel(chain), resampled.T, strict=True):
    print(
        "{}: {:.3f}, 95% from {:.3f} to {:.3f}".format(
            name, value, *np.quantile(values, [0.025, 0.975])
        )
    )

"""A table keeps what a sample loses: the confidence, and the gradient."""

import numpy as np

import markovcore as mc

rows = [mc.Distribution([p, 1 - p], ["cat", "dog"]) for p in (0.55, 0.6, 0.55, 0.05)]
print("mixture of four models:", mc.mixture(rows))
print("vote of their modes:   ", mc.Distribution.from_samples(row.mode() for row in rows))

z, scores = np.array([1, 0, -0.5]), np.array([1, 0, 0.5])
drawn = mc.Distribution.from_logits(z).sample(1000, rng=5)
nudged = mc.Distribution.from_logits(z + np.array([0.001, 0, 0])).sample(1000, rng=5)
estimate = mc.logits.score_gradient(z, drawn, scores[drawn])
soft = mc.logits.gumbel_softmax(np.tile(z, (1000, 1)), 0.3, rng=5)

np.set_printoptions(precision=4, suppress=True)
print("slope of a sample mean:", (scores[nudged].mean() - scores[drawn].mean()) / 0.001)
print("exact gradient:        ", mc.logits.expectation_gradient(z, scores))
print("score function:        ", estimate.gradient, "+/-", estimate.standard_error)
print("Gumbel-softmax, biased:", soft.pullback(scores).mean(axis=0))

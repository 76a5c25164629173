"""Diffusion's noising step, x' = sqrt(1 - beta) x + sqrt(beta) noise, forgets its start."""

import markovcore as mc

beta = 0.02
noising = mc.models.ar1(101, (1 - beta) ** 0.5, beta**0.5)
values = noising.states
for steps in 0, 10, 100, 1000:
    left, right = (noising.step(values[k], steps) for k in (35, 65))
    print(
        f"after {steps:4} steps from {values[65]:.0f}: mean {right.expectation(values):.3f}, "
        f"variance {right.variance(values):.3f}, from the other start {right.distance(left):.3f}"
    )

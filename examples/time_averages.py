"""A time average that converges, and one that does not."""

import markovcore as mc

for name, eigenvalue in ("quick", 0.5), ("sticky", 1 - 1e-7):
    chain = mc.models.two_state(0.4, eigenvalue)
    visits = chain.simulate([0, 1, 0, 1], 10_000, each=True, rng=0) == 0
    expected = (chain.asymptotic_variance([1, 0]) / visits.size) ** 0.5
    print(f"{name}: the long-run share is 0.4, and theory expects an error of {expected:.2g}")
    print("  four walkers find", *visits.mean(axis=1).round(3))
    print(f"  error {mc.mcmc.mcse(visits):.2g}, R-hat {mc.mcmc.rhat(visits):.3f}")

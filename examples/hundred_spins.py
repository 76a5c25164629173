"""Averages over 2^100 configurations, and when not to trust them."""

import markovcore as mc

magnet = mc.mcmc.Ising.lattice((10, 10))
for name, beta in ("Warm", 0.3), ("Cold", 0.7):
    print(f"{name}, at beta = {beta}:", magnet.sample(beta, 4000, rng=0), "", sep="\n")

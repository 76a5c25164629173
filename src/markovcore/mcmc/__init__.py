"""Sampling without the normaliser, and knowing when an average can be trusted."""

from markovcore.mcmc._diagnostics import autocorrelation, ess, mcse, rhat
from markovcore.mcmc._exact import boltzmann, metropolis_chain
from markovcore.mcmc._ising import Enumeration, Ising, IsingRun
from markovcore.mcmc._metropolis import MetropolisRun, metropolis

__all__ = [
    "Enumeration",
    "Ising",
    "IsingRun",
    "MetropolisRun",
    "autocorrelation",
    "boltzmann",
    "ess",
    "mcse",
    "metropolis",
    "metropolis_chain",
    "rhat",
]

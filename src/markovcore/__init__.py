"""Finite Markov chains, categorical distributions and the probability simplex.

Every name loads on first use, so importing the package costs almost nothing.
"""

from markovcore.errors import (
    ConvergenceError,
    InputError,
    MarkovError,
    NotUniqueError,
    TooLargeError,
    UnknownStateError,
)
lazy from markovcore import estimate, logits, mcmc, models, plot, sequence
lazy from markovcore._core.matrices import Edges
lazy from markovcore._core.options import backend, options
lazy from markovcore._core.tables import Matrix, Vector
lazy from markovcore.chain import Chain
lazy from markovcore.distribution import Distribution
lazy from markovcore.estimate import fit
lazy from markovcore.joint import Joint
lazy from markovcore.mixtures import mixture
lazy from markovcore.ranking import pagerank
lazy from markovcore.simplex import Simplex
lazy from markovcore.storage import load, save

__version__ = "0.1.0"

__all__ = [
    "Chain",
    "ConvergenceError",
    "Distribution",
    "Edges",
    "InputError",
    "Joint",
    "MarkovError",
    "Matrix",
    "NotUniqueError",
    "Simplex",
    "TooLargeError",
    "UnknownStateError",
    "Vector",
    "backend",
    "estimate",
    "fit",
    "load",
    "logits",
    "mcmc",
    "mixture",
    "models",
    "options",
    "pagerank",
    "plot",
    "save",
    "sequence",
]

"""Finite Markov chains, categorical distributions and the probability simplex.

Every name loads on first use, so importing the package costs almost nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from markovcore.errors import (
    ConvergenceError,
    InputError,
    MarkovError,
    NotUniqueError,
    TooLargeError,
    UnknownStateError,
)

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

if TYPE_CHECKING:
    from markovcore import estimate, logits, mcmc, models, plot, sequence
    from markovcore._core.matrices import Edges
    from markovcore._core.options import backend, options
    from markovcore._core.tables import Matrix, Vector
    from markovcore.chain import Chain
    from markovcore.distribution import Distribution, mixture
    from markovcore.estimate import fit
    from markovcore.joint import Joint
    from markovcore.ranking import pagerank
    from markovcore.simplex import Simplex
    from markovcore.storage import load, save
else:
    # Where each name lives; a name that is not here is a submodule.
    _HOMES = {
        "Chain": "chain",
        "Distribution": "distribution",
        "Edges": "_core.matrices",
        "Joint": "joint",
        "mixture": "distribution",
        "fit": "estimate",
        "load": "storage",
        "save": "storage",
        "Matrix": "_core.tables",
        "Simplex": "simplex",
        "Vector": "_core.tables",
        "backend": "_core.options",
        "options": "_core.options",
        "pagerank": "ranking",
    }

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module = import_module(f"{__name__}.{_HOMES.get(name, name)}")
        globals()[name] = getattr(module, name) if name in _HOMES else module
        return globals()[name]

    def __dir__():
        return [*__all__, "__version__"]

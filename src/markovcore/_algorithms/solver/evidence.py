"""What an iteration must show before it is believed, and the report of it."""

import sys
from functools import cache
lazy import logging

import numpy as np

from markovcore._core.sparse import Sparse
from markovcore._kernels.arrays import Floats
from markovcore.errors import ConvergenceError

# The largest proven relative error that is accepted in any entry.
BOUND = 4e-10
# Runs from unrelated starts must agree this well in every entry, relatively.
AGREEMENT = 1e-10
# On a full matrix an iteration only saves the time of elimination, so it must match its digits.
LAST_DIGITS = 1e-14


def random_factors(n: int, run: int) -> Floats:
    """Numbers between 0.5 and 1.5, the same on every call."""
    factors = np.random.default_rng([0x6D61726B, run]).random(n)
    factors += 0.5
    return factors


def disagreement(first: Floats, second: Floats) -> float:
    """How far two vectors are from proportional: the relative spread of their ratios."""
    with np.errstate(all="ignore"):
        ratios = first / second
        spread = float(ratios.max() / ratios.min() - 1)
    return spread if spread >= 0 else np.inf


def report(method: str, rates: Sparse, evidence: str, *figures: object) -> None:
    """Log a method and its evidence, at level INFO."""
    # A program that has not imported logging has no handler, and is spared the import.
    if "logging" in sys.modules and _logger().isEnabledFor(logging.INFO):
        message = f"%s on %d states and %d transitions: {evidence}"
        _logger().info(message, method, rates.n, rates.size, *figures)


@cache
def _logger() -> logging.Logger:
    return logging.getLogger("markovcore")


def unsolved(rates: Sparse) -> ConvergenceError:
    """The error for a problem on which every method has failed."""
    return ConvergenceError(
        f"no answer can be vouched for on these {rates.n:,} states: iteration does not reach the "
        "same one from different starts, and elimination would take too much time or memory. "
        "Lump the chain into fewer states, or estimate by simulation."
    )

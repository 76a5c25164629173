"""Ready-made chains."""

from math import comb, inf

import numpy as np
from numpy.typing import NDArray

from markovcore._core.numbers import as_floats
from markovcore._core.scalars import real_number, whole_number
from markovcore._core.sparse import Sparse
from markovcore._core.states import States
from markovcore._core.vectors import ROUNDING, TOLERANCE, Numbers, refuse_where
from markovcore._core.weights import stochastic
from markovcore.chain import Chain
from markovcore.errors import InputError, TooLargeError

__all__ = ["ar1", "birth_death", "riffle_shuffle", "two_state"]

MOST_CARDS = 1000
MOST_GRID_POINTS = 4096


def two_state(stationary: float, eigenvalue: float) -> Chain[int]:
    """The chain on 0 and 1 with this long-run share of state 0, and this second eigenvalue.

    >>> mc.models.two_state(0.4, 0.5).to_numpy()
    array([[0.7, 0.3],
           [0.2, 0.8]])
    """
    share = real_number(stationary, "stationary", 0, 1, "[]")
    lowest = 1 - 1 / max(share, 1 - share)
    rate = 1 - real_number(eigenvalue, f"at a share of {share:g}, eigenvalue", lowest - ROUNDING, 1)
    return birth_death([min((1 - share) * rate, 1)], [min(share * rate, 1)], per_state=False)


def birth_death(up: Numbers, down: Numbers, *, per_state: bool | None = None) -> Chain[int]:
    """The chain on a line that moves from k to k + 1 by `up[k]`, back by `down[k]`, and else stays.

    With `per_state`, both are chances from state k instead, so `down` starts with 0 and `up` ends
    with 0. That is assumed where both do.

    >>> mc.models.birth_death([0.5, 0.5], [0.25, 0.25]).stationary()
    Distribution({0: 0.142857, 1: 0.285714, 2: 0.571429})
    """
    births, deaths = as_floats(up, "up"), as_floats(down, "down")
    if births.ndim != 1 or births.shape != deaths.shape:
        raise InputError(
            f"up has shape {births.shape} and down {deaths.shape}. Give two lists of one length."
        )
    for name, chances in ("up", births), ("down", deaths):
        refuse_where(
            ~(chances >= 0),
            chances,
            States(range(len(chances))),
            name,
            "Give chances of 0 or more.",
        )
    padded = len(births) > 1 and births[-1] == deaths[0] == 0
    if per_state and not padded:
        raise InputError(
            "a state at an end would leave the line. Start down with 0, and end up with 0."
        )
    if not (padded if per_state is None else per_state):
        births, deaths = np.append(births, 0), np.append(0, deaths)
    n, leaving = len(births), births + deaths
    states: States[int] = States(range(n))
    refuse_where(
        leaving > 1 + TOLERANCE,
        leaving,
        states,
        "up plus down",
        "Give chances that sum to 1 at most.",
    )
    # A remainder that is only rounding would hide a period of 2.
    stays = (1 - leaving) * (leaving < 1 - ROUNDING)
    faint = (stays > 0) & (stays <= 2.0**-23)
    if faint.any() and any(np.asarray(given).dtype == np.float32 for given in (up, down)):
        stays[faint] = 0
    data = np.column_stack([deaths, stays, births])
    columns = np.column_stack([np.arange(k, n + k, dtype=np.int32) for k in (-1, 0, 1)])
    # The first state has no way down, and the last none up.
    ends = np.clip(np.arange(-1, 3 * n, 3), 0, 3 * n - 2)
    matrix = Sparse(ends, columns.ravel()[1:-1], data.ravel()[1:-1])
    return Chain._wrap(stochastic(matrix.without_zeros()), states)


def _split(numbers: list[int]) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Integers past float64's range, as mantissas and powers of two."""
    bits = [number.bit_length() for number in numbers]
    mantissas = [number / (1 << size) for number, size in zip(numbers, bits, strict=True)]
    return np.array(mantissas), np.array(bits)


def riffle_shuffle(cards: int) -> Chain[int]:
    """The number of rising sequences, from 1 to `cards`, of a deck that is riffled again and again.

    From state 1, its distance to stationarity is exactly that of the whole deck. It is the time
    reversal of Holte's chain of carries, from exact Eulerian numbers.

    >>> mc.models.riffle_shuffle(52).mixing_time(0.5, start=1)
    7
    """
    n = whole_number(cards, "cards", 1)
    if n > MOST_CARDS:
        raise TooLargeError(
            f"{n:,} cards have chances too small for float64. Give at most {MOST_CARDS:,}."
        )
    eulerian = [1]
    for size in range(2, n + 1):
        padded = [0, *eulerian, 0]
        eulerian = [(k + 1) * padded[k + 1] + (size - k) * padded[k] for k in range(size)]
    ways, matrix = [comb(n + 1, k) for k in range(n + 2)], np.zeros((n, n))
    (counts, count_bits), (shares, share_bits) = _split(eulerian), _split(ways)
    for now in range(n):
        after = np.arange(max(2 * now - n, 0), min(2 * now + 2, n))
        cuts = 2 * now - after + 1
        bits = count_bits[after] + share_bits[cuts] - count_bits[now] - n
        matrix[now, after] = np.ldexp(counts[after] * shares[cuts] / counts[now], bits)
    return Chain(matrix, range(1, n + 1))


def ar1(n: int, rho: float, sigma: float) -> Chain[float]:
    """Rouwenhorst's chain on n values for x' = rho x + noise, whose deviation is `sigma`.

    Its conditional mean and variance are exactly those of the Gaussian process.

    >>> mc.models.ar1(2, 0.6, 0.8).step(-1.0)
    Distribution({-1.0: 0.8, 1.0: 0.2})
    """
    size, memory = whole_number(n, "n", 2), real_number(rho, "rho", -1, 1, "()")
    reach = (
        real_number(sigma, "sigma", 0, inf, "()")
        * ((size - 1) / ((1 - memory) * (1 + memory))) ** 0.5
    )
    if reach * size == inf:
        raise InputError(f"sigma is {sigma:g}, so the grid passes float64's range. Rescale it.")
    if size > MOST_GRID_POINTS:
        raise TooLargeError(
            f"a grid of {size:,} values is too fine. Give at most {MOST_GRID_POINTS:,}."
        )
    # A state counts which of n - 1 coins are up, and each coin keeps its side or turns on its own.
    binomials = [np.ones(1)]
    for _ in range(size - 1):
        binomials.append(np.convolve(binomials[-1], [(1 - memory) / 2, (1 + memory) / 2]))
    half = [
        np.convolve(binomials[k], binomials[size - 1 - k][::-1]) for k in range((size + 1) // 2)
    ]
    rows = half + [row[::-1] for row in half[: size // 2][::-1]]
    return Chain(np.array(rows), (reach * np.arange(1 - size, size, 2) / (size - 1)).tolist())

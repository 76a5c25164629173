"""Tail probabilities for tests and intervals."""

from __future__ import annotations

from math import exp, lgamma, log

import numpy as np

from markovcore._kernels.arrays import Floats

# With this many successes and failures, the score bound is exact to a thousandth of its width.
_NORMAL = 1e6


def chi_squared_tail(statistic: float, dof: int) -> float:
    """The chance that a chi-squared variable is `statistic` or more."""
    a, x = dof / 2, statistic / 2
    if dof == 0 or x <= 0:
        return 1.0
    if x < a + 1:
        terms = np.cumprod(x / (a + np.arange(1, 60 + 12 * a**0.5)))
        return 1 - exp(a * log(x) - x - lgamma(a + 1)) * (1 + float(terms.sum()))
    # Legendre's continued fraction, from a depth at which it has converged.
    tail = 0.0
    for k in range(200 + int(4 * a**0.5), 0, -1):
        tail = k * (k - a) / (x + 2 * k + 1 - a - tail)
    return exp(a * log(x) - x - lgamma(a)) / (x + 1 - a - tail)


def least_chance(successes: Floats, trials: Floats, risk: float) -> Floats:
    """The log odds at which this many successes or more have probability `risk`, below a half.

    It is the lower bound of Clopper and Pearson, and -inf without a success.
    """
    from statistics import NormalDist

    pairs, inverse = np.unique(successes + 1j * trials, return_inverse=True)
    seen = pairs.real > 0
    k, n, z = pairs.real[seen], pairs.imag[seen], -NormalDist().inv_cdf(risk)
    fewer = k - 0.5
    width = z * np.sqrt(fewer * (n - fewer) / n + z * z / 4)
    odds = np.log((fewer + z * z / 2 - width) / (n - fewer + z * z / 2 + width))
    exact = np.minimum(k, n - k) < _NORMAL
    odds[exact] = _solved(k[exact], n[exact], odds[exact], risk)
    out = np.full(len(pairs), -np.inf)
    out[seen] = odds
    return out[inverse]


def _solved(k: Floats, n: Floats, odds: Floats, risk: float) -> Floats:
    """Newton's method on the log of the binomial tail, which is concave in the log odds."""
    ways = np.array(
        [
            lgamma(b + 1) - lgamma(a + 1) - lgamma(b - a + 1)
            for a, b in zip(k.tolist(), n.tolist(), strict=True)
        ]
    )
    for _ in range(60):
        log_p, log_q = -np.logaddexp(0, -odds), -np.logaddexp(0, odds)
        series = _tail_over_first_term(k, n, np.exp(odds))
        excess = ways + k * log_p + (n - k) * log_q + np.log(series) - log(risk)
        odds = np.minimum(
            odds - excess * series / (k * np.exp(log_q)),
            np.log(k / (n - k + 1)) + 0.5 / np.minimum(k, n - k + 1),
        )
        if (abs(excess) < 1e-7 + 1e-14 * n).all():
            break
    return odds


def _tail_over_first_term(k: Floats, n: Floats, odds: Floats) -> Floats:
    total, term, active = np.ones(len(k)), np.ones(len(k)), np.arange(len(k))
    while len(active):
        steps = k[:, None] + np.arange(width := min(max(2**16 // len(active), 8), 256))
        terms = np.cumprod(np.maximum(n[:, None] - steps, 0) / (steps + 1) * odds[:, None], axis=1)
        total[active] += term * terms.sum(axis=1)
        term = term * terms[:, -1]
        going = term > 1e-13
        active, term, k, n, odds = (
            active[going],
            term[going],
            k[going] + width,
            n[going],
            odds[going],
        )
    return total

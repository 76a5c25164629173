"""Tail probabilities for tests and intervals."""

from math import exp, lgamma, log
lazy from statistics import NormalDist

import numpy as np

from markovcore._kernels.arrays import Floats

# With this many successes and failures, the approximation is as good as the series.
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
    for k in range(200 + int(min(4 * a**0.5, 300 * a / (x - a) ** 2)), 0, -1):
        tail = k * (k - a) / (x + 2 * k + 1 - a - tail)
    return exp(a * log(x) - x - lgamma(a)) / (x + 1 - a - tail)


def least_chance(successes: Floats, trials: Floats, risk: float) -> Floats:
    """The log odds at which this many successes or more have probability `risk`, below a half.

    It is the lower bound of Clopper and Pearson, and -inf without a success.
    """
    pairs, inverse = np.unique(successes + 1j * trials, return_inverse=True)
    seen = pairs.real > 0
    k, n = pairs.real[seen], pairs.imag[seen]
    odds = _approximate(k, n - k + 1, -NormalDist().inv_cdf(risk))
    exact = np.minimum(k, n - k) < _NORMAL
    odds[exact] = _solved(k[exact], n[exact], odds[exact], risk)
    out: Floats = np.full(len(pairs), -np.inf)
    out[seen] = odds
    return out[inverse]


def _approximate(a: Floats, b: Floats, z: float) -> Floats:
    """The log odds of a quantile of the beta distribution: Abramowitz and Stegun, 26.5.22."""
    first, second, skew = 1 / (2 * a - 1), 1 / (2 * b - 1), (z * z - 3) / 6
    mean = 2 / (first + second)
    shift = z * np.sqrt(mean + skew) / mean - (second - first) * (skew + 5 / 6 - 2 / (3 * mean))
    odds: Floats = np.log(a / b) - 2 * shift
    return odds


def _log_factorials(counts: Floats) -> Floats:
    distinct, inverse = np.unique(counts, return_inverse=True)
    return np.fromiter(map(lgamma, (distinct + 1).tolist()), np.float64, len(distinct))[inverse]


def _log_binomials(n: Floats, few: Floats) -> Floats:
    """Where n! and (n - few)! are huge, their ratio comes from Stirling's series term by term."""
    rest, small = np.maximum(n - few, 1), n - few < 1000
    logs = (rest + 0.5) * np.log1p(few / rest) + few * (np.log(n) - 1) - few / n / rest / 12
    logs[small] = _log_factorials(n[small]) - _log_factorials((n - few)[small])
    logs -= _log_factorials(few)
    return np.asarray(logs)


def _solved(k: Floats, n: Floats, odds: Floats, risk: float) -> Floats:
    """Newton's method on the log of the binomial tail, which is concave in the log odds."""
    ways = _log_binomials(n, np.minimum(k, n - k))
    # Beyond this, the terms of the series would rise for long before they fall.
    ceiling = np.log(k / (n - k + 1)) + 0.5 / np.minimum(k, n - k + 1)
    out, active = np.minimum(odds, ceiling), np.arange(len(k))
    for _ in range(60):
        odds = out[active]
        log_p, log_q = -np.logaddexp(0, -odds), -np.logaddexp(0, odds)
        series = _tail_over_first_term(k, n, np.exp(odds))
        excess = ways + k * log_p + (n - k) * log_q + np.log(series) - log(risk)
        out[active] = np.minimum(odds - excess * series / (k * np.exp(log_q)), ceiling)
        # The step that has just been taken squares what is left.
        if not (going := ~(abs(excess) < 1e-5)).any():
            break
        active, k, n, ways, ceiling = active[going], k[going], n[going], ways[going], ceiling[going]
    return out


def _tail_over_first_term(k: Floats, n: Floats, odds: Floats) -> Floats:
    total, term, active = np.ones(len(k)), np.ones(len(k)), np.arange(len(k))
    while len(active):
        width = 1 << min(max(16 - len(active).bit_length(), 3), 8)
        steps = k + np.arange(width)[:, None]
        sums = products = np.maximum(n - steps, 0) / (steps + 1) * odds
        # Each term is a ratio times the one before. Neighbouring runs of terms are joined.
        while len(sums) > 1:
            sums, products = sums[::2] + products[::2] * sums[1::2], products[::2] * products[1::2]
        total[active] += term * sums[0]
        term = term * products[0]
        going = term > 1e-13
        active, term = active[going], term[going]
        k, n, odds = k[going] + width, n[going], odds[going]
    return total

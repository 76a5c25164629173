"""How far an average of dependent draws can be trusted.

The methods are those of Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021), as in ArviZ. Draws
have shape (draws,) or (chains, draws). Each chain is split in halves, so that drift shows as
disagreement.
"""

from collections.abc import Mapping
from functools import cache
from typing import Literal
lazy from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from markovcore._core.batches import first_place
from markovcore._core.numbers import as_floats
from markovcore._core.scalars import one_of, whole_number
from markovcore._core.threads import spread
from markovcore._kernels.arrays import Floats
from markovcore.errors import InputError

_SHOWN = 20
# Draws in one job of Fourier transforms.
_BATCH = 1 << 15


def _draws(x: ArrayLike, chains: int | None, least: int = 4) -> Floats:
    draws, axes = as_floats(x, "x"), getattr(x, "axes", ())
    if draws.ndim == 1 and any(axis.nlevels > 1 for axis in axes):
        raise InputError("x has an index of several levels. Unstack it, with a row for each chain.")
    names = getattr(x, "dims", None) or [axis.name for axis in axes]
    if len(names) == 2 and (names[1] in ("chain", "chains") or names[0] in ("draw", "draws")):
        draws = draws.T
    if draws.ndim not in (1, 2) or draws.shape[-1] < least or draws.size == 0:
        raise InputError(
            f"x has shape {draws.shape}. Give (draws,) or (chains, draws): {least} draws or more."
        )
    count = len(draws) if draws.ndim == 2 else 1
    if chains is not None and whole_number(chains, "chains") != count:
        raise InputError(f"x has shape {draws.shape}, and chains is {chains}. Give a row for each.")
    if chains is None and draws.shape[-1] < min(count / 10, 100):
        raise InputError(
            f"x has shape {draws.shape}, which looks like (draws, chains). Transpose it, or give "
            f"one variable at a time. If these are many short chains, pass chains={count}."
        )
    if not np.isfinite(draws).all():
        raise InputError(f"x{first_place(~np.isfinite(draws))} is not finite. Give numbers.")
    return np.atleast_2d(draws)


def _halves(draws: Floats) -> Floats:
    half = draws.shape[1] // 2
    return np.concatenate([draws[:, :half], draws[:, -half:]])


def _standard(draws: Floats) -> tuple[Floats, float]:
    """The draws within [-1, 1], so that their squares stay in range, and half their unit."""
    near = draws / 2
    near -= near.flat[0]
    near /= (reach := float(max(near.max(), -near.min()))) or 1
    return near, reach


@cache
def _normal_table() -> tuple[Floats, Floats]:
    """The normal quantile of p against sqrt(-2 ln p), in which it is nearly linear."""
    roots = np.geomspace(np.sqrt(2 * np.log(2)), 8, 10_000)
    return roots, np.array(list(map(NormalDist().inv_cdf, np.exp(-roots * roots / 2).tolist())))


def _normal_scores(draws: Floats) -> Floats:
    """Each draw as the normal quantile of its rank, to about 1e-8. Ties share their mean rank."""
    _, inverse, counts = np.unique(draws, return_inverse=True, return_counts=True)
    shares = (np.cumsum(counts) - (counts - 1) / 2 - 3 / 8) / (draws.size + 1 / 4)
    scores = np.interp(np.sqrt(-2 * np.log(np.minimum(shares, 1 - shares))), *_normal_table())
    signed: Floats = np.where(shares < 0.5, scores, -scores)
    return signed[inverse].reshape(draws.shape)


def _power(draws: Floats) -> tuple[Floats, int]:
    """Each chain's power spectrum, padded so that its inverse gives the autocovariances."""
    least = 2 * draws.shape[1]
    size = min(m << (-(-least // m) - 1).bit_length() for m in (1, 3, 5, 9, 15))
    spectrum = np.fft.rfft(draws - draws.mean(axis=1, keepdims=True), size)
    return np.square(spectrum.real) + np.square(spectrum.imag), size


def autocorrelation(x: ArrayLike, *, chains: int | None = None) -> Floats:
    """Each chain's autocorrelation at every lag from 0, in the shape of x. A constant has all 1.

    >>> mc.mcmc.autocorrelation([1, -1, 1, -1])
    array([ 1.  , -0.75,  0.5 , -0.25])
    """
    draws = _draws(x, chains, 1)
    out, height = np.ones(draws.shape), _BATCH // draws.shape[1] + 1

    def job(number: int) -> None:
        rows = slice(number * height, (number + 1) * height)
        part = draws[rows] - draws[rows, :1]
        reach = abs(part).max(axis=1, keepdims=True)
        part /= np.where(reach, reach, 1)
        covariances = np.fft.irfft(*_power(part))[:, : draws.shape[1]]
        np.divide(covariances, covariances[:, :1], out=out[rows], where=reach > 0)

    spread(job, -(-len(draws) // height), 20 * draws.size)
    return out.reshape(np.shape(x))


def _effective_size(halves: Floats) -> float:
    """Geyer's sum of the autocorrelations, in pairs for as long as those are positive and fall."""
    length = halves.shape[1]
    power, size = _power(halves)
    covariances = np.fft.irfft(power.mean(axis=0), size)[:length] / length
    if (pooled := covariances[0] + halves.mean(axis=1).var(ddof=1)) == 0:
        return float(halves.size)
    correlations = 1 - (covariances[0] * length / (length - 1) - covariances) / pooled
    correlations[0] = 1
    pairs = correlations[: 2 * max((length - 1) // 2, 1)].reshape(-1, 2).sum(axis=1)
    last = int(np.argmax(np.append(pairs[:-1], 0) <= 0))
    rest = correlations[2 * last] if pairs[last] >= 0 else max(correlations[2 * last], 0)
    time = 2 * np.minimum.accumulate(pairs[:last]).sum() - 1 + rest
    return float(halves.size / max(time, 1 / np.log10(halves.size)))


def ess(
    x: ArrayLike, *, method: Literal["bulk", "mean", "tail"] = "bulk", chains: int | None = None
) -> float:
    """The number of independent draws that x is worth.

    `"bulk"` is that of the ranks, `"mean"` that of the values, and `"tail"` that of the 5% and 95%
    quantiles. If some chain stands still for a tenth of its draws and 50 or more, or for all of
    them, each stretch of equal values counts as one draw at most: a constant is worth 1. That is
    waived for the indicator of a rare event, where three or more events lie between such waits.

    >>> mc.mcmc.ess(np.ones(1000))
    1.0
    """
    return _ess(_draws(x, chains), one_of(method, "method", ["bulk", "mean", "tail"]))


def _ess(draws: Floats, method: str) -> float:
    if method == "tail":
        below = [(draws <= cut) + 0.0 for cut in np.quantile(draws, [0.05, 0.95])]
        size = min(_effective_size(_halves(part)) for part in below)
    else:
        halves = _halves(draws)
        size = _effective_size(_normal_scores(halves) if method == "bulk" else _standard(halves)[0])
    return min(size, _worth_if_stuck(draws))


def _worth_if_stuck(draws: Floats) -> float:
    """The effective number of stretches of equal values, or infinity if none is oddly long."""
    fresh, length = np.ones(draws.shape, np.bool_), draws.shape[1]
    np.not_equal(draws[:, 1:], draws[:, :-1], out=fresh[:, 1:])
    stays = np.diff(starts := np.flatnonzero(fresh), append=draws.size)
    if stays[longest := stays.argmax()] < min(max(length / 10, 50), length):
        return np.inf
    # The waits for a rare event are long too, but they recur, and little happens between them.
    values = draws.ravel()[starts]
    owners = starts[(values == values[longest]) & (20 * stays > stays[longest])] // length
    if np.count_nonzero(owners[1:] == owners[:-1]) >= max(3, len(stays) / 20):
        return np.inf
    return 1 / float(np.square(stays / draws.size).sum())


def _reduction(halves: Floats) -> float:
    scores, length = _normal_scores(halves), halves.shape[1]
    if not np.ptp(scores, axis=1).any():
        return np.inf if np.ptp(scores) else 0.0
    between, within = scores.mean(axis=1).var(ddof=1), scores.var(axis=1, ddof=1).mean()
    return float(np.sqrt(between / within + (length - 1) / length))


def rhat(x: ArrayLike, *, chains: int | None = None) -> float:
    """How far the chains, and the halves of each, disagree in location or in spread.

    Above about 1.01 they have not mixed. It is infinite if no chain moves.

    >>> mc.mcmc.rhat([[0, 1, 0, 1], [5, 6, 5, 6]]) > 1.1
    True
    """
    return _rhat(_draws(x, chains))


def _rhat(draws: Floats) -> float:
    halves = _halves(draws)
    return max(_reduction(halves), _reduction(abs(halves - np.median(halves)))) or np.inf


def mcse(x: ArrayLike, *, chains: int | None = None) -> float:
    """The standard error of the mean of x. It is infinite for a constant, which shows nothing.

    >>> round(mc.mcmc.mcse(np.random.default_rng(0).normal(size=10_000)), 2)
    0.01
    """
    return _mcse(_draws(x, chains))


def _mcse(draws: Floats) -> float:
    near, reach = _standard(draws)
    return reach * float(2 * near.std(ddof=1) / np.sqrt(_ess(draws, "mean"))) if reach else np.inf


def summary(traces: Mapping[str, Floats]) -> str:
    """A table of means with their errors, and a verdict, for traces of shape (chains, draws)."""
    if next(iter(traces.values())).shape[1] < 4:
        return "There are too few draws to judge."
    lines = [f"{'':14}{'mean':>12}{'error':>10}{'ESS':>9}{'R-hat':>8}"]
    faults: dict[str, list[str]] = {}
    for name, trace in traces.items():
        if not np.isfinite(trace).all():
            faults.setdefault("Some draws of {} are not finite.", []).append(name)
            continue
        size, ratio = _ess(trace, "bulk"), _rhat(trace)
        lines.append(f"{name:14}{trace.mean():12.6g}{_mcse(trace):10.2g}{size:9.0f}{ratio:8.3f}")
        if not np.ptp(trace):
            fault = "Nothing moved in {}: it is constant, or the chains are stuck."
        elif ratio > 1.05:
            fault = "The chains disagree on {}: do not trust the mean or its error."
        elif ratio > 1.01 or size < 100 * len(trace):
            fault = "There are too few independent draws of {}: run for longer."
        else:
            continue
        faults.setdefault(fault, []).append(name)
    if len(lines) > _SHOWN + 1:
        lines[_SHOWN + 1 :] = [f"... {len(traces) - _SHOWN:,} more"]
    verdicts = [
        text.format(", ".join(names[:5]) + ", ..." * (len(names) > 5))
        for text, names in faults.items()
    ]
    return "\n".join(lines + (verdicts or ["The chains look mixed."]))

"""The mean total of a reward over a walk of no set length."""

from math import frexp, ldexp

import numpy as np

from markovcore._algorithms.classes import classes, reaching
from markovcore._algorithms.hitting import traps_of
from markovcore._algorithms.solver.scaled import Scaled
from markovcore._algorithms.solver.transient import Transient
from markovcore._algorithms.stationary import masses
from markovcore._core.sparse import Sparse
from markovcore._kernels.arrays import Floats, Mask


def _endless(matrix: Sparse, reward: Floats, traps: Mask, targets: Mask) -> Floats:
    """The total that walks collect in the `traps`: infinite, NaN where it has no value, or 0."""
    number, closed = matrix._derived(classes)
    rising, falling = np.zeros((2, len(closed)), np.bool_)
    rising[number[traps & (reward > 0)]] = falling[number[traps & (reward < 0)]] = True
    if (rising & falling).any():
        flows = matrix._derived(masses).times(reward)
        gross = flows._replace(values=abs(flows.values)).sums(number, len(closed))
        with np.errstate(invalid="ignore"):
            drift = flows.sums(number, len(closed)).over(gross).floats()
        rising, falling = rising & (drift >= -1e-9), falling & (drift <= 1e-9)
    gains, losses = (reaching(matrix, side[number], targets) for side in (rising, falling))
    return np.where(gains, np.where(losses, np.nan, np.inf), np.where(losses, -np.inf, 0))


def _net(gains: Scaled, losses: Scaled) -> Floats:
    """The difference; NaN where it is lost in an error that is itself past float64's range."""
    with np.errstate(invalid="ignore"):
        if np.isfinite(net := gains.floats() - losses.floats()).all():
            return net
    wide, error = gains.plus(losses._replace(values=-losses.values)), gains.shifted(-30)
    is_lost = (wide.values == 0) | (wide.split()[1] < error.split()[1])
    return np.where(is_lost & np.isinf(error.floats()), np.nan, wide.floats())


def _parts(
    rates: Sparse, exits: Floats, reward: Floats, discount: float, lift: int = 0
) -> tuple[Scaled, Scaled]:
    """The gains and the losses before an exit, with all rates times 2^lift."""
    if discount < 1:
        rates = rates.scaled(ldexp(discount, lift))
        exits = ldexp(discount, lift) * exits + ldexp(1 - discount, lift)
    solver = Transient(rates, exits, faint=float(abs(reward).max()) >= 1e20)
    # Without a discount, even a trace may overflow.
    return solver.parts(reward, 2.0**-200 * (discount < 1))


def _totals(rates: Sparse, exits: Floats, reward: Floats, discount: float) -> Floats:
    """The mean discounted total before an exit."""
    gains, losses = _parts(rates, exits, reward, discount)
    is_vast = 0 < discount < 1 and float(abs(reward).max()) > 2.0**64 * (1 - discount)
    if is_vast and (least := float(rates.data.min(initial=1))) * discount < 1e-308:
        # A discounted rate has underflowed, and may have led to a reward that counts.
        gross = gains.plus(losses)
        if (top := gross.span()[1]) > 66 and (gross.floats(top - 950) < 1).any():
            lift = min(-1000 - frexp(discount)[1] - frexp(least)[1], 1020)
            gains, losses = (p.shifted(lift) for p in _parts(rates, exits, reward, discount, lift))
    return _net(gains, losses)


def reward_until(matrix: Sparse, reward: Floats, targets: Mask, discount: float) -> Floats:
    """The mean discounted total before the targets; NaN where it has no value."""
    stops, totals = targets, np.zeros(matrix.n)
    if discount == 1:
        traps = traps_of(matrix, targets)
        stops, totals = targets | traps, _endless(matrix, reward, traps, targets)
    if len(states := np.flatnonzero(~stops & (totals == 0))):
        totals[states] = _totals(*matrix.among(states), reward[states], discount)
    return totals

"""A run that stops early gives what squaring gives, in every entry."""

import numpy as np
import pytest
from support.checks import close, once

import markovcore as mc
from markovcore._algorithms import propagation, settling
from markovcore.errors import ConvergenceError

pytestmark = once


def ruin():
    up, down = np.full(40, 0.05), np.full(40, 0.6)
    up[0] = down[-1] = 0
    return mc.models.birth_death(up, down, per_state=False)


def queue():
    return mc.models.birth_death(np.full(60, 0.01), np.full(60, 0.5), per_state=False)


def cycles():
    """Two states feed classes of periods 7 and 3."""
    weights = np.zeros((22, 22))
    weights[:2] = 1
    for first, period in (2, 7), (16, 3):
        inside = slice(first, first + 2 * period)
        weights[inside, inside] = np.kron(np.roll(np.eye(period), 1, 1), np.ones((2, 2)))
    return mc.Chain.from_weights(weights * np.random.default_rng(0).random((22, 22)))


def week():
    """A transient cycle of 7."""
    matrix = np.zeros((8, 8))
    matrix[:7, :7], matrix[6:, 7] = np.roll(np.eye(7), 1, 1), [0.5, 1]
    return mc.Chain.from_weights(matrix)


def hidden_trap():
    """State 2 is rarely entered, and very slowly left."""
    return mc.Chain([[1, 0, 0], [0.5, 0.5, 1e-30], [1e-6, 0, 1 - 1e-6]])


@pytest.fixture
def taken(monkeypatch):
    """The steps that were watched."""
    steps, call = [], settling.Watch.__call__

    def counted(self, step, mass):
        steps.append(step)
        return call(self, step, mass)

    monkeypatch.setattr(settling.Watch, "__call__", counted)
    return steps


def without_squaring(monkeypatch):
    monkeypatch.setattr(propagation, "squaring_cost", lambda n: np.inf)


@pytest.mark.parametrize("steps", [100_003, 10**8 + 1, 10**20 + 1])
@pytest.mark.parametrize("make", [ruin, queue, cycles, week])
def test_it_stops_early_and_is_right_in_the_tails(make, steps, monkeypatch, taken):
    chain = make()
    squared = chain.step(1, steps).probs
    without_squaring(monkeypatch)
    close(chain.step(1, steps), squared, 1e-9)
    assert 0 < len(taken) < 2000


def test_a_faint_mass_that_lingers_is_not_dropped(monkeypatch):
    without_squaring(monkeypatch)
    close(hidden_trap().step(1, 20_000)[2], 2e-30 * np.exp(-0.02), 1e-5)
    assert hidden_trap().step(1, 10**12).probs.tolist() == [1, 0, 0]


def test_a_drift_below_rounding_is_not_taken_for_rest(monkeypatch):
    without_squaring(monkeypatch)
    monkeypatch.setattr(propagation, "WATCHING", 1e7)
    with pytest.raises(mc.TooLargeError, match="not settled"):
        mc.Chain([[1, 1e-20], [3e-20, 1]]).step([0.5, 0.5], 10**21)


def test_a_limit_that_cannot_be_solved_for_is_done_without(monkeypatch):
    def unsolved(matrix):
        raise ConvergenceError

    chain = cycles()
    squared = chain.step(1, 5000).probs
    without_squaring(monkeypatch)
    monkeypatch.setattr(settling, "FEW_ROUNDINGS", 0)
    monkeypatch.setattr(settling, "equilibrium", unsolved)
    close(chain.step(1, 5000), squared)


def test_an_inflow_below_rounding_is_not_dropped(monkeypatch):
    without_squaring(monkeypatch)
    monkeypatch.setattr(propagation, "WATCHING", 1e7)
    periodic = mc.Chain([[0, 1, 0], [1, 0, 0], [2e-9, 0, 1 - 2e-9]])
    for start in [1 - 1e-6, 1e-6, 1e-12], [1 - 1e-10, 1e-10, 1e-18]:
        with pytest.raises(mc.TooLargeError, match="not settled"):
            periodic.step(start, 10**20)


def test_a_slow_leak_into_absorbing_states_is_solved_for(monkeypatch, taken):
    without_squaring(monkeypatch)
    chain = mc.Chain([[1, 0, 0, 0], [0, 1, 0, 0], [1e-7, 0, 0.5, 0.5], [0, 3e-7, 0.5, 0.5]])
    close(chain.step(2, 10**18), [0.25, 0.75, 0, 0], 1e-6)
    assert len(taken) < 200


@pytest.mark.parametrize("steps", [4000, 10**9])
def test_a_long_cycle_waits_for_the_last_of_its_inflow(steps):
    chain = mc.Chain.from_rule(-1, lambda s: {-1: 0.8, 0: 0.2} if s < 0 else {(s + 1) % 5000: 1})
    close(chain.step(-1, steps)[(steps - 181) % 5000], 0.2 * 0.8**180, 1e-9)


def test_a_transient_cycle_with_no_mass_is_not_waited_for(monkeypatch, taken):
    without_squaring(monkeypatch)
    links = np.zeros((366, 366))
    links[1:, 1:], links[:2, 0] = np.roll(np.eye(365), 1, 1), 1
    assert mc.Chain.from_weights(links).step(0, 10**12)[0] == 1
    assert len(taken) < 100


def test_phases_that_are_never_fed_are_not_waited_for(monkeypatch, taken):
    without_squaring(monkeypatch)
    monkeypatch.setattr(settling, "_LONGEST_PERIOD", 10)
    # A cycle of 2 leaks into a ring of 14, of which it can fill only every other phase.
    links = np.zeros((16, 16))
    links[2:, 2:], links[0, 1], links[1, [0, 2]] = np.roll(np.eye(14), 1, 1), 1, 0.5
    close(mc.Chain(links).step(0, 14 * 10**12)[2], 2**-7 / (1 - 2**-7), 1e-9)
    assert len(taken) < 200

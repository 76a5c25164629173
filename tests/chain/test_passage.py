from fractions import Fraction
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from support import exact, hard_chains
from support.checks import chain_of, close, digits, once, random_matrix

import markovcore as mc
from markovcore._algorithms import horizons

OZ = mc.Chain([[0.5, 0.25, 0.25], [0.5, 0, 0.5], [0.25, 0.25, 0.5]], ["rain", "nice", "snow"])
FORK = mc.Chain([[0, 0.25, 0.75], [0, 1, 0], [0, 0, 1]])


def test_land_of_oz():
    close(OZ.stationary(), [0.4, 0.2, 0.4])
    close(OZ.hitting_time("snow"), [10 / 3, 8 / 3, 0])
    close(OZ.hitting_time_variance({"snow"}), [62 / 9, 56 / 9, 0])
    close(OZ.expected_visits("rain", until="snow"), [8 / 3, 2 / 3, 0])


def test_what_may_never_happen():
    close(FORK.hitting_time(1), [np.inf, 0, np.inf])
    close(FORK.hitting_time_variance([1, 2]), [0, 0, 0])
    close(FORK.hitting_time([]), [np.inf] * 3)
    close(FORK.hitting_probability(1), [0.25, 1, 0])
    close(FORK.expected_visits(0, until=1), [1, 0, np.inf])
    close(FORK.expected_reward([5, 9, 0], until=1), [5, 0, 0])
    close(FORK.expected_reward([5, 9, -1], until=1), [-np.inf, 0, -np.inf])
    with pytest.raises(mc.InputError, match="from 0 both gains and losses"):
        FORK.expected_reward([0, 1, -1], until=[])


def test_credit_ratings(data):
    table = pd.read_csv(data / "credit.csv", index_col=0).drop(columns="NR")
    with pytest.raises(mc.InputError, match="'D' is a dead end"):
        mc.Chain.from_weights(table)
    for frame in table, table[sorted(table)]:
        default = mc.Chain.from_weights(frame, dead_ends="absorb").hitting_probability(
            "D", within=10
        )
        digits([default["BBB"], default["CCC"]], [0.0532, 0.7745], 4)


@given(exact.chains())
def test_against_fractions(pair):
    matrix, chain = pair
    n = len(matrix)
    chances = exact.hitting_probability(matrix, 0)
    close(chain.hitting_probability(0), chances, 1e-13)
    sure = [i for i in range(1, n) if chances[i] == 1]
    never = np.where(chances == 1, 0, np.inf)
    mean = exact.total_before(matrix, sure, np.ones(n, object))
    close(chain.hitting_time(0), mean + never, 1e-13)
    variance = exact.total_before(matrix, sure, 2 * mean - 1) - mean**2
    close(chain.hitting_time_variance(0), variance + never, 1e-11, 1e-25)
    ends = chain.absorption()
    for leader in ends.columns:
        close([ends[i, leader] for i in range(n)], exact.hitting_probability(matrix, leader), 1e-13)
    close(
        chain.long_run(1),
        np.asarray(ends)[1] @ np.array(list(chain.stationary_distributions())),
        1e-13,
    )
    reward = np.arange(n).astype(object)
    discounted = exact.total_before(matrix * Fraction(7, 8), list(range(n)), reward)
    close(chain.expected_reward(reward, discount=7 / 8), discounted, 1e-13)
    if 1 in sure:
        close(
            chain.expected_visits(1, until=0),
            [exact.total_before(matrix, sure, e)[1] for e in exact.identity(n)],
            1e-13,
        )


def test_committor_of_a_fair_game():
    chain = chain_of(hard_chains.path(400))
    close(
        chain.hitting_probability(range(300, 400), avoid=np.arange(101)).to_pandas()[100:301],
        np.linspace(0, 1, 201),
    )
    with pytest.raises(mc.InputError, match="both targets and avoid"):
        chain.hitting_probability(1, avoid=[1, 2])
    with pytest.raises(mc.InputError, match="mask"):
        chain.hitting_time(np.arange(400) > 5)


@pytest.mark.parametrize(("n", "density"), [(5, 1), (400, 0.005)])
@pytest.mark.parametrize("steps", [0, 1, 2, 77])
def test_horizons(n, density, steps):
    matrix, f = random_matrix(n, density), np.cos(np.arange(n))
    chain, chances, totals = mc.Chain(matrix), np.eye(n)[0], np.zeros(n)
    for _ in range(steps):
        chances, totals = matrix @ chances, f + 0.9 * matrix @ totals
        chances[:2], totals[0] = (1, 0), 0
    close(chain.hitting_probability(0, avoid=1, within=steps), chances)
    close(chain.expected_reward(f, until=0, steps=steps, discount=0.9), totals, 1e-11, 1e-14)


def test_long_horizons():
    slow = mc.Chain([[1, 1e-17], [0, 1]])
    close(slow.hitting_probability(1, within=10**15)[0], -np.expm1(-0.01))
    close(OZ.expected_reward([1, 1, 1], steps=10**15), [1e15] * 3)
    close(OZ.expected_reward([1, 2, 3], discount=0), [1, 2, 3])


def test_a_reward_needs_an_end():
    with pytest.raises(mc.InputError, match="until=, steps= or discount="):
        OZ.expected_reward([1, 1, 1])
    with pytest.raises(mc.InputError, match="discount"):
        OZ.expected_reward([1, 1, 1], discount=1)


def test_variance_of_nearly_fixed_and_of_huge_times():
    case = hard_chains.cycle(1000, holding=1e-9)
    stay = 1 - case.probs[(case.rows != case.cols)][:-1]
    expected = np.cumsum((stay / (1 - stay) ** 2)[::-1])[::-1]
    close(chain_of(case).hitting_time_variance(999).to_pandas()[:-1], expected, 1e-6)
    well = hard_chains.double_well(200, barrier=150)
    close(chain_of(well).hitting_time_variance(199)[20], well.hitting_times[20] ** 2, 1e-10)


def test_variance_of_many_very_slow_stages():
    line = mc.models.birth_death([1e-149] * 100, [0] * 100, per_state=False)
    close(line.hitting_time_variance(100)[0], 1e300)


@pytest.mark.parametrize("leak", [1e-10, 1e-30, 1e-60])
def test_variance_beside_a_rare_trap_and_through_many_slow_clusters(leak):
    rng, trap, stages = np.random.default_rng(0), np.zeros((7, 7)), np.zeros((101, 101))
    trap[1:6, 1:6], trap[5, 6], trap[0, 1], trap[::6, 6] = rng.random((5, 5)), leak, leak**2, 1
    chain = mc.Chain.from_weights(trap)
    # So slow a cluster is left after an exponential time.
    close(chain.hitting_time_variance(6)[0], 2 * (leak * chain.hitting_time(6)[1]) ** 2, 1e-8)
    for k in range(0, 100, 4):
        stages[k : k + 4, k : k + 4], stages[k + 3, k + 4] = rng.random((4, 4)), leak
    chain = mc.Chain.from_weights(stages, dead_ends="absorb")
    stays = np.diff(np.asarray(chain.hitting_time(100))[::4])
    close(chain.hitting_time_variance(100)[0], stays @ stays, 1e-8)


def test_huge_values_overflow_without_a_warning():
    coin = mc.Chain([[0.5, 0.5], [0.5, 0.5]])
    for steps in 2, 1000:
        with pytest.raises(mc.TooLargeError, match="float64's range"):
            coin.expected_reward([1e308, 1e308], steps=steps)
    assert coin.asymptotic_variance([1e308, -1e308]) == np.inf
    close(coin.asymptotic_variance([1e154, 0]), 0.25e308)
    close(coin.stationary_gradient([1e308, -1e308])[0, 0], 0.25e308)


@pytest.mark.parametrize("targets", [{0: False, 1: True}, mc.Distribution([0.0, 1.0])])
def test_targets_with_values_are_refused(targets):
    with pytest.raises(mc.InputError, match="Give a list of the labels"):
        mc.Chain([[0.5, 0.5], [0.5, 0.5]]).hitting_time(targets)


def test_a_mapping_that_is_a_state_is_a_target():
    home = frozendict(at="home")
    assert mc.Chain([[0.75, 0.25], [0, 1]], ["away", home]).hitting_time(home)["away"] == 4


def test_gains_and_losses_past_float64_leave_a_difference_within_it():
    coin = mc.Chain([[0.5, 0.5], [0.5, 0.5]])
    close(coin.expected_reward([1e308, -1e308], discount=0.9), [1e308, -1e308])
    line = mc.Chain([[0.5, 0.5, 0], [0, 0.5, 0.5], [0, 0, 1]])
    close(line.expected_reward([1.5e308, -0.75e308, 0], until=2), [1.5e308, -1.5e308, 0])
    close(line.expected_reward([1.5e308, -1e308, 0], until=2)[0], 1e308)


def test_a_difference_that_is_lost_past_float64_names_the_cause():
    with pytest.raises(mc.InputError, match="Scale f down"):
        mc.Chain([[0.5, 0.5], [0.5, 0.5]]).expected_reward([1e308, -1e308], discount=1 - 1e-15)


def test_a_discounted_rate_below_float64_still_leads_to_a_large_reward():
    chain = mc.Chain([[1, 1e-150], [0, 1]])
    close(chain.expected_reward([0, 1e300], discount=1e-200), [1e-50, 1e300])


@once
def test_a_large_chain_is_solved_as_usual_where_a_lost_rate_cannot_show():
    n, rng = 50_000, np.random.default_rng(0)
    weights = np.append(1e-300, rng.random(6 * n - 1))
    edges = mc.Edges(np.repeat(np.arange(n), 6), rng.integers(n, size=6 * n), weights)
    f = 1e25 * rng.normal(size=n)
    close(mc.Chain.from_weights(edges).expected_reward(f, discount=1e-30), f, 1e-9)


def test_a_share_below_float64_may_decide_the_sign_of_an_endless_total():
    chain = mc.Chain([[1, 1e-200, 0], [1, 0, 1e-200], [1, 0, 0]])
    assert chain.expected_reward([1e-200, 0, -1e300], until=[])[0] == -np.inf
    assert chain.expected_reward([1e-50, 0, -1e300], until=[])[0] == np.inf


@pytest.mark.parametrize("until", [None, 3, 8])
@pytest.mark.parametrize("discount", [1, 1 - 1e-6])
def test_a_long_horizon_jumps_to_where_squaring_comes(until, discount, monkeypatch):
    """Two states feed classes of periods 2 and 3, and a state that absorbs."""
    rng, weights = np.random.default_rng(0), np.zeros((13, 13))
    weights[:2], weights[12, 12] = 1, 1
    for first, period in (2, 2), (6, 3):
        inside = slice(first, first + 2 * period)
        weights[inside, inside] = np.kron(np.roll(np.eye(period), 1, 1), np.ones((2, 2)))
    chain = mc.Chain.from_weights(weights * rng.random((13, 13)))
    total = partial(chain.expected_reward, rng.random(13), until=until, discount=discount)
    horizons_of = 10**6 + 1, 10**12 + 4
    expected = [np.asarray(total(steps=steps)) for steps in horizons_of]
    monkeypatch.setattr(horizons, "squaring_cost", lambda n: np.inf)
    close([np.asarray(total(steps=steps)) for steps in horizons_of], expected, 1e-9)


def test_a_long_horizon_takes_no_small_reward_for_settled(monkeypatch):
    monkeypatch.setattr(horizons, "squaring_cost", lambda n: np.inf)
    runs = mc.Chain.from_rule(0, lambda run: {0: 0.5, min(run + 1, 400): 0.5})
    total = runs.expected_reward(lambda run: run == 400, steps=10**9)[0]
    close(total, (10**9 - 400) / 2**400, 1e-9)


def test_a_long_horizon_settles_where_some_walks_earn_nothing_in_the_end(monkeypatch):
    monkeypatch.setattr(horizons, "squaring_cost", lambda n: np.inf)
    chain = mc.Chain([[0.9, 0.1, 0], [0, 1, 0], [0, 0, 1]])
    close(chain.expected_reward([1, 0, 2], steps=10**15), [10, 0, 2e15])


@pytest.mark.parametrize("discount", [1, 1 - 1e-12])
def test_a_long_horizon_sums_a_steady_decay(discount, monkeypatch):
    """A run of 40 heads takes 2e12 tosses."""
    runs = mc.Chain.from_rule(0, lambda run: {0: 0.5, min(run + 1, 40): 0.5})

    def answers():
        return [
            np.asarray(answer)
            for steps in (10**8, 10**12, 10**15)
            for answer in (
                runs.hitting_probability(40, within=steps),
                runs.expected_reward(float, until=40, steps=steps, discount=discount),
            )
        ]

    squared = answers()
    monkeypatch.setattr(horizons, "squaring_cost", lambda n: np.inf)
    close(answers(), squared, 1e-9)


def test_a_steady_decay_beside_a_slower_one_is_not_taken_for_it(monkeypatch):
    monkeypatch.setattr(horizons, "squaring_cost", lambda n: np.inf)
    monkeypatch.setattr(horizons, "WATCHING", 1e7)
    chain = mc.Chain([[1, 0, 1e-15], [0, 1, 2e-15], [0, 0, 1]])
    with pytest.raises(mc.TooLargeError):
        chain.hitting_probability(2, within=10**15)


def test_an_overflow_of_losses_leaves_the_gains_alone():
    chain = mc.Chain([[1, 0, 1e-300], [0, 0.5, 0.5], [0, 0, 1]])
    assert dict(chain.expected_reward([-1e100, 1, 0], until=2)) == {0: -np.inf, 1: 2, 2: 0}


@once
@pytest.mark.parametrize("other", np.linspace(0.06, 0.2, 6))
def test_a_small_variance_keeps_its_digits_under_iteration(other):
    n, rng = 10_000, np.random.default_rng(0)
    stay = np.where(rng.random(n) < 0.5, 0.052, other)
    ways = rng.permutation(n), rng.permutation(n)
    edges = mc.Edges(
        np.r_[np.tile(np.arange(n), 3), n],
        np.r_[*ways, np.full(n + 1, n)],
        np.r_[stay / 2, stay / 2, 1 - stay, 1],
    )
    mean = square = np.ones(n)
    for _ in range(60):
        mean = 1 + stay * (mean[ways[0]] + mean[ways[1]]) / 2
        square = 2 * mean - 1 + stay * (square[ways[0]] + square[ways[1]]) / 2
    found = mc.Chain.from_weights(edges).hitting_time_variance(n)
    close(np.asarray(found)[:n], square - mean**2, 5e-10)


@once
def test_the_asymptotic_variance_of_a_large_chain_that_seldom_moves():
    width, rng = 12_000, np.random.default_rng(0)
    go, f = 1e-10 * 10 ** rng.random(8), rng.normal(size=8)
    stage = (states := np.arange(8 * width)) // width
    ways = [(k + 1) % 8 * width + rng.permutation(width) for k in range(16)]
    weights = np.r_[go[stage] / 2, go[stage] / 2, 1 - go[stage]]
    chain = mc.Chain.from_weights(mc.Edges(np.tile(states, 3), np.r_[*ways, states], weights))
    excess = f - np.average(f, weights=1 / go)
    expected = np.average(excess**2 * (1 - go) / go, weights=1 / go)
    close(chain.asymptotic_variance(f[stage]), expected, 1e-6)


def test_a_reward_needs_no_value_where_the_walk_stops():
    chain = mc.Chain([[1, 0], [0.25, 0.75]])
    for f in {1: 2}, [np.nan, 2], lambda state: 2 / state:
        close(chain.expected_reward(f, until=0), [0, 8])
    with pytest.raises(mc.InputError, match="at state 1"):
        chain.expected_reward({0: 2}, until=0)


@pytest.mark.parametrize("steps", [20_000, 10**6])
def test_a_steady_decay_is_summed_as_well_as_stepping_would(steps):
    n, leak = 3000, 2.0**-17
    rng, states = np.random.default_rng(0), np.arange(n + 1)
    targets = np.column_stack([rng.integers(n, size=(n + 1, 4)), np.full(n + 1, n)])
    chances = np.tile([(1 - leak) / 4] * 4 + [leak], n + 1)
    chain = mc.Chain(mc.Edges(np.repeat(states, 5), targets.ravel(), chances))
    found = np.asarray(chain.hitting_probability(n, within=steps))
    close(found[:n], np.full(n, -np.expm1(steps * np.log1p(-leak))), steps * 1e-16)

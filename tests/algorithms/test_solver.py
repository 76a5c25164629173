"""The hard chains, the large ones in small versions, and each method on its own."""

import logging
import re
from functools import cache
from itertools import permutations

import numpy as np
import pytest
from support import hard_chains as hard, invented_chains as invented
from support.checks import by_class, chain_of, close, once, worst_error

import markovcore as mc
from markovcore._algorithms.solver import (
    costs,
    dying,
    elimination,
    grounds,
    multilevel,
    power,
    renewal,
    series,
)
from markovcore._algorithms.solver.bounded import Bounded
from markovcore._algorithms.solver.elimination import Budget
from markovcore._algorithms.solver.fed import Fed
from markovcore._algorithms.solver.krylov import bicgstab
from markovcore._algorithms.solver.necks import without_necks
from markovcore._algorithms.solver.transient import Transient
from markovcore._core.dense import stored
from markovcore._core.sparse import Sparse

FILLING = {
    "grid3d": lambda: hard.grid_circulation(9, dims=3),
    "random": lambda: hard.random_circulation(900),
    "ncd": lambda: hard.nearly_decomposable(200, coupling=1e-14),
    "dumbbell": lambda: hard.dumbbell(400),
    "uneven_flows": lambda: invented.uneven_flows(600, 12),
    "clusters": lambda: invented.clusters(150, 5, directed=True),
    "random_energies": lambda: invented.random_energies(9, 30),
    "spin_glass": lambda: invented.spin_glass(9, 9),
    "rough_grid": lambda: invented.rough_grid(8, 10),
    "uneven_expander": lambda: invented.uneven_expander(600, 14),
    "magnet": lambda: invented.magnet(9, 12),
    "flat_layers": lambda: invented.flat_layers(40, 20),
    "layered_wells": lambda: invented.layered_wells(20, 40, 60),
    "steep_layers": lambda: invented.steep_layers(20, 40, 1e-4),
    "conveyor": lambda: invented.conveyor(30, 20),
}
CASES = {
    **dict(list(hard.CASES.items())[:14]),
    **FILLING,
    "expander": lambda: hard.random_circulation(700, 12, 0),
    "tandem": lambda: hard.closed_tandem(40),
    "steep_tandem": lambda: hard.closed_tandem(25, (1, 1e15, 3e15)),
    "grid2d": lambda: hard.grid_circulation(30),
    "hypercube": lambda: hard.hypercube(9),
    "cycle_uneven": lambda: hard.cycle(2000, holding=0.9),
    "path": lambda: hard.path(3000),
    "star": lambda: hard.star(3000),
    "deep_layers": lambda: invented.layered_wells(4, 100, 1500),
    "deep_and_dense": lambda: invented.layered_wells(3, 40, 1500),
}


@cache
def case_of(name):
    return CASES[name]()


def check(case):
    chain = chain_of(case)
    assert (
        worst_error(list(chain.stationary_distributions()), by_class(case, case.stationary)) < 1e-9
    )
    if case.hitting_times is not None:
        assert worst_error(chain.hitting_time(case.targets), case.hitting_times) < 1e-9
    if case.absorption is not None:
        assert (
            worst_error(np.asarray(chain.absorption()).T, by_class(case, case.absorption.T)) < 1e-9
        )
    assert case.period in (None, chain.period)


@pytest.mark.parametrize("name", CASES)
def test_hard_chains(name):
    check(case_of(name))
    check(case_of(name).shuffled(1))


@pytest.fixture
def no_elimination(monkeypatch):
    """Treat every chain as one that fills in too much."""
    monkeypatch.setattr(costs, "usual_budget", lambda rates: Budget(3e4, 10**6, 99))
    monkeypatch.setattr(costs, "last_budget", lambda: Budget(0, 0, 0))


@pytest.fixture
def no_proofs(monkeypatch):
    """Leave only the iterations that rest on the agreement of two runs."""
    monkeypatch.setattr(series, "solve", lambda *problem, **goal: None)
    monkeypatch.setattr(Bounded, "solve", lambda *problem, **goal: None)


@pytest.mark.parametrize(
    ("backend", "proofs", "name"),
    [("native", proofs, name) for proofs in (False, True) for name in FILLING]
    + [("python", False, name) for name in list(FILLING)[2::4]],
    indirect=["backend"],
)
def test_iteration_agrees_with_truth_and_with_elimination(name, proofs, request, caplog):
    case = case_of(name).shuffled(2)

    def answers():
        chain = chain_of(case)
        return (
            chain.hitting_time(0),
            chain.hitting_probability(0, avoid=1),
            chain.expected_visits(2, until=0),
        )

    with mc.options(backend="native"):
        eliminated = answers()
    request.getfixturevalue("no_elimination")
    if not proofs:
        request.getfixturevalue("no_proofs")
    with caplog.at_level(logging.INFO, "markovcore"):
        check(case)
        for ours, expected in zip(answers(), eliminated, strict=True):
            assert worst_error(ours, np.asarray(expected)) < 1e-9
    assert "two runs" in caplog.text or (proofs and "proven" in caplog.text)


def test_hitting_times_where_the_masses_are_out_of_range(no_elimination):
    check(invented.cold_cube(9, 200.0))


def test_groups_that_hide_a_weak_link_are_found_out(no_elimination, monkeypatch):
    def blind(ties, pairings):
        group = np.arange(ties.n, dtype=np.int32) % 100
        return multilevel._contracted(ties, group, 100)[0], group

    monkeypatch.setattr(multilevel, "_grouped", blind)
    with pytest.raises(mc.ConvergenceError, match="vouched"):
        chain_of(hard.nearly_decomposable(100, coupling=1e-14)).stationary()


def test_a_slight_drift_does_not_pass_for_detailed_balance():
    n = 1000
    states = np.arange(n)
    flows = hard._join(
        hard._loops(np.stack([states, np.roll(states, 1)], axis=1), 2.0**30 * (1 + states % 7)),
        hard._loops(states[None], np.ones(1)),
    )
    case = hard._circulation(n, flows)
    close(chain_of(case).stationary(), case.pi, 1e-12)


@once
@pytest.mark.parametrize(
    ("make", "method"),
    [
        (lambda: hard.hypercube(12), "detailed balance"),
        (lambda: hard.random_circulation(5000, 5, 0), "power iteration"),
        (lambda: invented.communities([2000, 500, 1000, 3000], 0.01), "power iteration"),
        (lambda: hard.grid_circulation(120), "elimination"),
        (lambda: hard.nearly_decomposable(250, triangles=250), "elimination"),
        (lambda: hard.dumbbell(20_000), "multilevel aggregation"),
    ],
)
def test_the_method_is_chosen_and_reported(make, method, caplog):
    with caplog.at_level(logging.INFO, "markovcore"):
        check(make())
    assert next(text for text in caplog.messages if "thinning" not in text).startswith(method)


@pytest.mark.parametrize("shuffled", [False, True])
def test_wear_and_replacement_is_solved_in_passes(shuffled, caplog, monkeypatch):
    rng, n = np.random.default_rng(0), 1500
    rows = np.repeat(np.arange(n), 5)
    columns = rows + np.where(np.arange(5 * n) % 5, rng.integers(1, 200, 5 * n), 1)
    weights = np.eye(n)
    weights[rows, np.where(columns < n, columns, 0)] = rng.random(5 * n)
    order = rng.permutation(n) if shuffled else np.arange(n)
    chain = mc.Chain.from_weights(weights[np.ix_(order, order)])
    if shuffled:
        monkeypatch.setattr(power, "balance", lambda rates: None)
        monkeypatch.setattr(Bounded, "solve", lambda *given, **goal: None)
    with caplog.at_level(logging.INFO, "markovcore"):
        shares, times = chain.stationary().probs, np.asarray(chain.hitting_time(700))
    assert caplog.text.count("substitution") == 4
    moves = chain.to_numpy()
    close(shares @ moves, shares)
    close(np.delete(1 + moves @ times, 700), np.delete(times, 700))


def test_bicgstab_recovers_from_a_breakdown():
    matrix, given = np.array([[1, -0.5, 0], [0, 1, -0.5], [-0.5, 0, 1]]), np.array([1.0, 0, 0])
    iterates = bicgstab(lambda x, out: np.dot(matrix, x, out), given, np.array([0.0, 0, 1]), 9)
    close(next(x for x, _, size in iterates if size < 1e-12), np.linalg.solve(matrix, given), 1e-10)


@pytest.mark.parametrize("period", [1, 2, 5])
@pytest.mark.parametrize("coupling", [2.0**-k for k in (2, 6, 10, 14, 20, 30, 50)])
def test_extrapolation_does_not_pass_a_weak_link_unseen(coupling, period):
    case = invented.communities([600, 100, 900], coupling, period)
    found = power.balance(chain_of(case)._matrix.off_diagonal())
    assert found or coupling < 1e-3 or period == 5
    assert not found or worst_error(found.shares(), case.stationary[0]) < 4e-10


def two_way_clusters(coupling, drift=0.5, sizes=(2500, 1500)):
    """Even flows on random links and a one-way flow round each cluster: the masses are row sums."""
    rng, parts, first = np.random.default_rng(0), [], 0
    for size in sizes:
        ring, first = first + np.arange(size), first + size
        ends, flows = rng.choice(ring, (2, 2 * size)), rng.uniform(1, 2, 2 * size)
        parts += [(*ends, flows), (*ends[::-1], flows)]
        parts += [(ring, np.roll(ring, k), np.full(size, 1 + drift * (k > 0))) for k in (1, -1)]
    ends, flows = rng.integers(first, size=(2, 500)), np.full(500, coupling)
    parts += [(*ends, flows), (*ends[::-1], flows)]
    rows, columns, flows = map(np.concatenate, zip(*parts, strict=True))
    rates = mc.Chain.from_weights(mc.Edges(rows, columns, flows))._matrix.off_diagonal()
    return rates, np.bincount(rows, flows) / flows.sum()


@pytest.mark.parametrize("drift", [0.5, 10])
@pytest.mark.parametrize("coupling", [2.0**-k for k in (0, 4, 8, 14, 22, 30, 50)])
def test_tuned_steps_do_not_hide_a_weak_link(coupling, drift):
    rates, expected = two_way_clusters(coupling, drift)
    found = power.balance(rates)
    assert found or coupling < 0.05 or drift > 1
    assert not found or worst_error(found.shares(), expected) < 4e-10


def test_runs_that_stand_still_apart_are_soon_given_up(monkeypatch):
    taken, step = [], power.Iterate.step
    monkeypatch.setattr(power.Iterate, "step", lambda *a, **k: taken.append(1) or step(*a, **k))
    assert power.balance(two_way_clusters(1e-20, sizes=(2500, 60))[0]) is None
    assert 20 < len(taken) < 150


@pytest.mark.parametrize("leaves", [300, 800])
def test_a_wide_fringe_is_thinned_first(leaves, caplog):
    rng, core, n = np.random.default_rng(0), np.arange(700), 700 + leaves
    rows = np.concatenate([np.tile(core, 4), np.arange(700, n)])
    columns = np.append(np.roll(core, 1), rng.integers(700, size=len(rows) - 700))
    weights = np.zeros((n, n))
    weights[rows, columns], weights[columns, rows] = rng.uniform(1, 2, (2, len(rows)))
    steps, chain = weights / weights.sum(axis=1, keepdims=True), mc.Chain.from_weights(weights)
    system = np.eye(n) - steps
    with caplog.at_level("INFO", "markovcore"):
        close(chain.stationary(), np.linalg.solve(system.T + 1, np.ones(n)), 1e-9)
        times = np.asarray(chain.hitting_time(0))
    close(times[1:], np.linalg.solve(system[1:, 1:], np.ones(n - 1)), 1e-9)
    assert sum(text.startswith("thinning") for text in caplog.messages) == 2


@once
def test_tuned_steps_are_fewer_where_links_run_both_ways(monkeypatch, caplog):
    rates, expected = two_way_clusters(1, sizes=[5000])
    with caplog.at_level("INFO", "markovcore"):
        close(power.balance(rates).shares(), expected, 1e-10)
        monkeypatch.setattr(power, "tuned_round", lambda *_: power._PLAIN)
        close(power.balance(rates).shares(), expected, 1e-10)
    tuned, plain = (record.args[3] for record in caplog.records)
    assert tuned < 0.9 * plain


@pytest.mark.parametrize("left", [False, True])
@pytest.mark.parametrize("leak", [100, 10, 1, 1e-2, 1e-9, 1e-30])
@pytest.mark.parametrize("name", ["hypercube", "random", "ncd", "clusters", "uneven_flows"])
def test_a_proven_bound_is_true(name, leak, left):
    rates = chain_of(case_of(name))._matrix.among(np.arange(n := case_of(name).n))[0]
    exits = leak * np.random.default_rng(0).random(n) ** 4
    truth = elimination.Elimination(rates, exits, elimination.dense_layout(rates))
    for given in np.ones(n), np.eye(1, n)[0]:
        found = Bounded(rates, exits, left).solve(given)
        assert found or name != "hypercube" or leak < 1 or not given.all()
        if found:
            assert worst_error(found[0], truth.solve(given, left).floats()) <= found[1] + 2e-14


@pytest.mark.parametrize("leak", [1.0, 1e-2, 1e-9, 1e-100])
@pytest.mark.parametrize("name", ["expander", "ncd", "clusters", "uneven_flows"])
def test_the_bound_of_a_series_is_true(name, leak):
    rates = chain_of(case_of(name))._matrix.among(np.arange(n := case_of(name).n))[0]
    truth = elimination.Elimination(
        rates, exits := leak * (np.arange(n) % 7 == 0), elimination.dense_layout(rates)
    )
    for given in np.ones(n), np.eye(1, n)[0]:
        found = series.solve(rates, exits, given)
        assert found or name != "expander"
        if found:
            assert worst_error(found[0], truth.solve(given, False).floats()) <= found[1]


@pytest.mark.parametrize("leak", [1e-4, 1e-6])
def test_a_proof_is_not_limited_by_the_rounding_of_its_answer(leak):
    rates = chain_of(case_of("expander"))._matrix.among(np.arange(n := case_of("expander").n))[0]
    exits, given = leak * np.eye(1, n)[0], np.ones(n)
    truth = elimination.Elimination(rates, exits, elimination.dense_layout(rates))
    values, bound = Bounded(rates, exits, False).solve(given)
    assert values.min() > 1e6
    assert worst_error(values, truth.solve(given, False).floats()) <= bound + 2e-14


def test_the_bound_of_a_signed_solve_is_true():
    rates = chain_of(case_of("random"))._matrix.among(np.arange(n := case_of("random").n))[0]
    exits, given = np.eye(1, n)[0], np.random.default_rng(0).normal(size=n)
    truth = np.linalg.solve(np.diag(rates.survey().sums + exits) - rates.dense(), given)
    values, bound = Bounded(rates, exits, False).signed(given, 1e-8)
    assert abs(values - truth).max() <= bound * abs(values).max() <= 1e-8 * abs(values).max()


@pytest.mark.parametrize("leak", [1.0, 1e-2])
@pytest.mark.parametrize("name", ["expander", "ncd", "clusters", "uneven_flows"])
def test_a_signed_series_is_as_good_as_it_says(name, leak):
    rates = chain_of(case_of(name))._matrix.among(np.arange(n := case_of(name).n))[0]
    exits, given = leak * np.eye(1, n)[0], np.random.default_rng(0).normal(size=n)
    direct = elimination.Elimination(rates, exits, elimination.dense_layout(rates))
    gains, losses = (direct.solve(np.maximum(x, 0), False).floats() for x in (given, -given))
    found = series.signed(rates, exits, given, 1e-8)
    assert found or name != "expander"
    if found:
        assert (abs(found[0] - (gains - losses)) <= found[1] + 1e-14 * (gains + losses)).all()
        assert found[1] <= 3e-8 * abs(found[0]).max()


def with_tail(kind, core=1500, length=3000):
    """A random graph and a thin part, as flows that balance at every state."""
    rng, tail = np.random.default_rng(0), np.arange(core - 1, core + length)
    rings = [rng.permutation(core) for _ in range(5)]
    if kind == "loop":
        rings.append(tail)
    pairs = {
        "line": [(tail[:-1], tail[1:])],
        "ribbon": [(tail[:-1], tail[1:]), (tail[:-3], tail[3:])],
        "comb": [(tail[:-2:2], tail[2::2]), (tail[:-1:2], tail[1::2])],
        "bridge": [(tail, np.append(tail[1:], 0))],
    }.get(kind, [])
    loops = [hard._loops(ring[None], rng.integers(1, 9, 1)) for ring in rings]
    loops += [hard._loops(np.stack(p, axis=1), rng.integers(1, 9, len(p[0]))) for p in pairs]
    return hard._circulation(core + length, hard._join(*loops))


@pytest.mark.parametrize("kind", ["line", "ribbon", "comb", "bridge", "loop"])
def test_a_thin_part_is_eliminated_before_any_iteration(kind, caplog, monkeypatch):
    case = with_tail(kind).shuffled(3)
    f, (a, b) = np.random.default_rng(0).random(case.n), (0, case.n // 2)

    def answers():
        chain = chain_of(case)
        close(chain.stationary(), case.pi, 1e-9)
        return (
            chain.hitting_time(a),
            chain.hitting_probability(a, avoid=b),
            chain.expected_visits(b, until=a),
            [chain.asymptotic_variance(f)],
        )

    with caplog.at_level(logging.INFO, "markovcore"):
        ours = answers()
    assert caplog.messages[0].startswith("thinning")
    assert "aggregation" not in caplog.text
    monkeypatch.setattr(costs, "has_thin_parts", lambda rates: False)
    monkeypatch.setattr(costs, "fills_in", lambda rates: False)
    with mc.options(backend="native"):
        for found, eliminated in zip(ours, answers(), strict=True):
            assert worst_error(found, np.asarray(eliminated)) < 1e-9


def test_rates_far_above_one_do_not_hide_an_underflow():
    """Aggregation's coarsest level has such rates. These balance at equal masses."""
    rates = stored(np.array([[0, 1e170, 1e-170], [1e170, 0, 1e-170], [2e-170, 0, 0]]))
    for order in permutations(range(3)):
        shuffled = rates.among(np.array(order))[0].tidied()
        close(elimination.balance(elimination.dense_layout(shuffled)).shares(), np.full(3, 1 / 3))


def test_a_tiny_loss_does_not_pile_up_over_many_returns():
    """The walk returns to 0 about 1e62 times before it gets to 3, which seldom leads to 4."""
    links = {
        0: {0: 1, 1: 1e-130, 2: 1e-130},
        1: {0: 1, 3: 1e-62},
        2: {0: 1, 3: 1e-62},
        3: {4: 1e-140, "lost": 1},
        4: {"won": 1},
        "won": {"won": 1},
        "lost": {"lost": 1},
    }
    for order in permutations(range(4)):
        chain = mc.Chain(links, [*order, 4, "won", "lost"])
        close(chain.hitting_probability("won")[0], 1e-140, 1e-9)
        close(chain.absorption()[0, "won"], 1e-140, 1e-9)


@once
def test_a_reversed_rate_is_not_lost_to_underflow():
    """Two sticky expanders. The time from the second is all spent in the first, rarely reached."""
    rng, size, states = np.random.default_rng(0), 200, np.arange(400)
    block = states // size * size
    near = [block + np.tile(rng.permutation(size), 2) for _ in range(3)]
    rows, columns = np.tile(states, 4), np.concatenate([*near, (states + size) % 400])
    weights = np.append(np.full(1200, 0.1), np.repeat([1e-250, 1e-100], size))
    rates = Sparse.from_entries(400, rows, columns, weights).tidied().off_diagonal()
    found = Fed(rates, np.repeat([0, 0.1], size), False, aggregating=True).solve(np.ones(400))
    assert found is None or worst_error(found.floats(), np.repeat([1e250, 1e151], size)) < 1e-9


def with_neck(kind, core=400, length=700, width=5):
    """A random graph and a band that hangs from it, whose far end may lead back."""
    rng, band = np.random.default_rng(1), np.arange(core - width, core + length)
    back = {"inward": 1e3, "outward": 1e-3, "mild": 1.2}.get(kind.split()[0], 1)
    parts = [(np.arange(core), rng.permutation(core), 1) for _ in range(6)]
    for k in 1, width:
        parts += [(band[:-k], band[k:], 1), (band[k:], band[:-k], back**k)]
    if "loop" in kind:
        parts.append((band[-3:], np.arange(3), 1))
    if "leaky" in kind:
        parts.append((band, rng.integers(core, size=len(band)), 30))
    rows, columns, weights = (
        np.concatenate(side)
        for side in zip(*((a, b, w * rng.uniform(1, 2, len(a))) for a, b, w in parts), strict=True)
    )
    return mc.Edges(rows, columns, weights)


@once
@pytest.mark.parametrize("left", [False, True])
@pytest.mark.parametrize("kind", ["level", "mild", "inward", "level loop", "outward loop", "leaky"])
def test_necks_and_renewal_agree_with_elimination(kind, left):
    rates = mc.Chain.from_weights(with_neck(kind))._matrix.off_diagonal()
    n, rng = rates.n, np.random.default_rng(0)

    def agree(found, truth):
        close(found.over(truth).floats(), np.ones(n), 1e-9)

    def direct(rates, exits):
        return elimination.Elimination(rates, exits, elimination.dense_layout(rates))

    rest = without_necks(rates, np.zeros(n))
    assert 400 < rest.rates.n < 560
    found = rest.extended(elimination.balance(elimination.dense_layout(rest.rates)))
    truth = elimination.balance(elimination.dense_layout(rates))
    agree(found.over(found.take([0])), truth.over(truth.take([0])))

    given, exits = rng.random(n) * (rng.random(n) < 0.1), np.isin(np.arange(n), [7, 700]) / 4
    rest = without_necks(rates, exits)
    core = Transient(rest.rates, rest.exits, left)
    agree(rest.solve(given, left, core.scaled), direct(rates, exits).solve(given, left))
    exits = np.eye(1, n, n - 1)[0]
    for ground in grounds.busiest(rates), grounds.busiest_afar(rates, exits):
        split = grounds.split_at(rates, ground)
        found, _ = renewal.Renewal(rates, exits, left, 4e-10, split, Transient).solve(given)
        agree(found, direct(rates, exits).solve(given, left))


@once
@pytest.mark.parametrize(("link", "method"), [(1e-7, "renewal"), (1e-9, "aggregation")])
def test_two_wells_are_iterated_on_and_refined(link, method, monkeypatch, caplog):
    rng, size = np.random.default_rng(0), 1000
    near = [np.append(rng.permutation(size), size + rng.permutation(size)) for _ in range(8)]
    sources, targets = np.tile(np.arange(2 * size), 8), np.concatenate(near)
    weights, f = np.append(rng.random(len(sources)) + 0.5, [link, link]), rng.random(2 * size)
    edges = mc.Edges(np.append(sources, [1, size]), np.append(targets, [size, 1]), weights)

    def answers():
        chain = mc.Chain.from_weights(edges)
        return chain.hitting_time(0), chain.asymptotic_variance(f), chain.stationary_gradient(f)

    with caplog.at_level(logging.INFO, "markovcore"):
        for name in "usual_budget", "last_budget":
            monkeypatch.setattr(costs, name, lambda *rates: Budget(1e7, 10**6, 14))
        mc.Chain.from_weights(edges).hitting_time(0)
        assert method in caplog.messages[-1]
    times, variance, slopes = answers()
    monkeypatch.undo()
    monkeypatch.setattr(costs, "fills_in", lambda rates: False)
    with mc.options(backend="native"):
        eliminated = answers()
    close(times, eliminated[0], 1e-9)
    close(variance, eliminated[1], 1e-6)
    close(slopes, eliminated[2], 0, 1e-6 * abs(np.asarray(eliminated[2])).max())


def test_a_way_through_a_neck_is_not_lost_to_underflow():
    rates = mc.Chain.from_weights(with_neck("inward"))._matrix.off_diagonal()
    assert without_necks(rates, np.eye(1, rates.n, rates.n - 1)[0]) is None


@once
def test_the_far_end_of_a_steep_tail_takes_for_ever(monkeypatch, caplog):
    chain = mc.Chain.from_weights(with_neck("inward", core=3000))
    for name in "usual_budget", "last_budget":
        monkeypatch.setattr(costs, name, lambda *rates: Budget(1e7, 10**6, 14))
    with caplog.at_level(logging.INFO, "markovcore"):
        times = np.asarray(chain.hitting_time(len(chain) - 1))
    assert "renewal" in caplog.text
    assert np.isinf(times[:-1]).all()


@once
def test_the_gradient_on_a_long_path():
    """With equal shares, g rises over each link by the sum of -(f - mean) up to it, over 1/4."""
    n = 200_000
    f = np.random.default_rng(0).random(n)
    rises = -4 * np.cumsum(f - f.mean())
    slopes = mc.models.birth_death([0.25] * (n - 1), [0.25] * (n - 1)).stationary_gradient(f)
    expected = (rises + f - f.mean()) / (4 * n)
    for k in 0, 777, n // 2, n - 2:
        close(slopes[k, k + 1], expected[k], 0, 1e-9 * abs(expected).max())


def full_weights(kind, n=620):
    """Flows that balance at every state, so that the stationary vector is their row sums."""
    rng = np.random.default_rng(0)
    flows = rng.random((n, n)) * (rng.random((n, n)) > 0.1 * (kind == "zeros"))
    flows = flows + flows.T + np.kron(np.eye(2), np.roll(np.eye(n // 2), 1, axis=1))
    if kind == "weak link":
        flows[: n // 2, n // 2 :] *= 1e-15
        flows[n // 2 :, : n // 2] *= 1e-15
    if kind == "sticky":
        flows[7, 7] = 1e200
    if kind == "nearly periodic":
        flows += 1e6 * np.roll(np.eye(n), 1, axis=1)
    return flows


@pytest.mark.parametrize(
    ("kind", "method"),
    [
        ("plain", "power iteration"),
        ("zeros", "power iteration"),
        ("sticky", "power iteration"),
        ("weak link", "elimination"),
        ("nearly periodic", "elimination"),
    ],
)
def test_a_full_matrix_is_iterated_on_only_where_that_gives_every_digit(
    kind, method, caplog, monkeypatch
):
    flows = full_weights(kind)
    with caplog.at_level(logging.INFO, "markovcore"):
        chain = mc.Chain.from_weights(flows)
        close(chain.stationary(), flows.sum(axis=1) / flows.sum(), 1e-13)
        times = chain.hitting_time(0)
    assert caplog.messages[0].startswith(method)
    assert caplog.messages[1].startswith("series") or kind not in ("plain", "zeros")
    monkeypatch.setattr(costs, "rival_steps", lambda rates: 0)
    close(times, chain.hitting_time(0), 2e-13)


def test_a_chain_without_cycles_is_solved_in_one_pass(caplog):
    """A walk that jumps to any lower state takes H(k) steps, and meets j with 1 / (j + 1)."""
    n = 400
    chain = mc.Chain.from_weights(np.tri(n, k=-1), dead_ends="absorb")
    with caplog.at_level(logging.INFO, "markovcore"):
        close(chain.hitting_time(0), np.append(0, np.cumsum(1 / np.arange(1, n))))
        close(np.asarray(chain.expected_visits(n - 1, until=0))[1:-1], 1 / np.arange(2, n))
    assert [message.split()[0] for message in caplog.messages] == ["substitution"] * 2


def test_classes_in_series_pass_on_numbers_out_of_range():
    """A stage is passed with chance 1e-200, and the last holds the walk for 1e300 steps."""
    rows = {k: {k + 1: 1e-200 if k in (10, 150) else 1, "out": k in (10, 150)} for k in range(300)}
    chain = mc.Chain.from_weights({**rows, 300: {300: 1, "out": 1e-300}}, dead_ends="absorb")
    close(chain.expected_visits(0, until="out")[300], 1e-100)
    close(chain.expected_reward(lambda state: state == 300, until="out")[0], 1e-100)


@once
@pytest.mark.parametrize("onward", [1e-200, 1e-280])
def test_a_class_that_is_fed_at_thousands_of_scales(onward):
    """Each state of a line drops onto a grid. Only the first drop counts in float64."""
    grid, m = chain_of(hard.grid_circulation(50)).to_scipy().tocoo(), 2200
    line, end = 2500 + np.arange(m), 2500 + m
    sources = np.concatenate([grid.row, [7], line, line[:-1]])
    targets = np.concatenate([grid.col, [end], line - 2500, line[1:]])
    weights = np.concatenate([grid.data, np.ones(1 + m), np.full(m - 1, onward)])
    chain = mc.Chain.from_weights(mc.Edges(sources, targets, weights), dead_ends="absorb")
    fed, direct = (np.asarray(chain.expected_visits(k, until=end))[:2500] for k in (2500, 0))
    close(fed, direct)


@pytest.mark.parametrize("drift", [1, 1e4])
def test_absorption_into_many_classes_agrees_with_one_at_a_time(drift):
    n, rng = 260, np.random.default_rng(0)
    weights = np.diag(rng.random(n - 1) + 0.1, 1) + drift * np.diag(rng.random(n - 1) + 0.1, -1)
    weights[ends := [*range(0, 140, 2), n - 1]] = 0
    weights[1:141:2, 141] = 1
    chain = mc.Chain.from_weights(weights, dead_ends="absorb")
    table = np.asarray(chain.absorption())
    for k in 0, 40, 69, 70:
        assert worst_error(table[:, k], np.asarray(chain.hitting_probability(ends[k]))) < 1e-12


@pytest.mark.parametrize("seed", range(3))
@once
def test_errors_do_not_pile_up_over_many_classes(seed):
    rng, size, count = np.random.default_rng(seed), 200, 150
    inner = chain_of(hard.random_circulation(size, 4, 0)).to_numpy()
    onward, out = 10 ** rng.uniform(-4, -0.5, (2, size)) * [[1], [0.1]]
    own, (rows, columns) = np.arange(size), np.nonzero(inner)
    bases = size * np.arange(count)[:, None]
    sources = bases + np.concatenate([rows, own, own])
    targets = np.hstack(
        [bases + columns, np.minimum(bases + size + own, size * count), 0 * bases - 1 + 0 * own]
    )
    weights = np.tile(np.concatenate([inner[rows, columns], onward, out]), count)
    chain = mc.Chain.from_weights(
        mc.Edges(sources.ravel(), targets.ravel(), weights), dead_ends="absorb"
    )
    stage = np.linalg.solve(np.diag(inner.sum(axis=1) + onward + out) - inner, np.diag(onward))
    truth = np.linalg.matrix_power(stage, count).sum(axis=1)
    close(np.asarray(chain.hitting_probability(size * count))[1 : size + 1], truth, 4e-10)


@pytest.mark.parametrize(("stay", "leave"), [(1e-250, 1e-100), (1e-170, 1e-170), (1e-280, 1e-40)])
def test_a_flow_that_underflows_still_counts_over_a_long_time(stay, leave):
    rows = [[0, 1, 0, leave, 0], [stay, 1, stay, 0, 0], [0, 1, 0, leave, leave], *np.eye(5)[3:]]
    close(mc.Chain(rows).hitting_probability(3)[1], 2 / 3)


@pytest.mark.parametrize(("hit", "miss", "slow"), [(1e-18, 20, 1e-300), (1e-100, 2e-100, 1e-250)])
def test_a_very_sticky_state_changes_no_hitting_probability(hit, miss, slow):
    n, weights = 300, np.eye(302)
    weights[:n, :n] = chain_of(hard.random_circulation(n, 12, 0)).to_numpy()
    weights[:n, n:] = np.random.default_rng(0).uniform(0.5, 1, (n, 2)) * [hit, miss]
    weights[7, n:] = 0
    truth = np.asarray(mc.Chain.from_weights(weights).hitting_probability(n))
    weights[7] *= slow
    weights[7, 7] = 1
    assert worst_error(mc.Chain.from_weights(weights).hitting_probability(n), truth) < 1e-9


@pytest.mark.parametrize("left", [False, True])
@pytest.mark.parametrize(("n", "solved"), [(80, True), (400, False)])
def test_a_plain_series_gives_every_entry_or_gives_up(n, solved, left):
    """A band on which the answer falls a hundredfold at each state, beside states never reached."""
    rng = np.random.default_rng(0)
    links = (0.01 * np.eye(n, k=1) + 0.01 * np.eye(n, k=-1)) * (0.5 + rng.random((n, n)))
    links[-5:], links[:, -5:] = 0, 0
    rates, exits, given = stored(links), 0.5 + rng.random(n), np.eye(n)[0]
    found = dying.solve(rates, exits, left, given)
    assert bool(found) == solved
    found = found or dying.solve(rates, exits, left, given, faint=False)
    close(found[0], Transient(rates, exits, left).solve(given), found[1], 1e-300)


@once
def test_a_killed_lattice_is_left_to_the_plain_series_past_underflow(caplog):
    states = np.arange(n := 24**3).reshape(24, 24, 24)
    ahead = [
        np.take(states, np.clip(np.arange(24) + k, 0, 23), a) for k in (-1, 1) for a in range(3)
    ]
    weights = np.append(np.repeat([1, 1, 1, 1e-6, 1e-6, 1e-6, 3], n), 1)
    sources, targets = np.append(np.tile(np.arange(n), 7), n), np.append(ahead, np.full(n + 1, n))
    chain = mc.Chain.from_weights(mc.Edges(sources, targets, weights))
    matrix, inner = chain.to_scipy(), slice(1, n - 1)
    with caplog.at_level("INFO", "markovcore"):
        chances = np.asarray(chain.hitting_probability(n - 1))
        visits = np.asarray(chain.expected_visits(0, until=n))
    assert caplog.text.count("plain series") == 2
    assert chances[0] == visits[n - 1] == 0
    close((matrix @ chances)[inner], chances[inner], 1e-9, 1e-299)
    close((visits @ matrix)[inner], visits[inner], 1e-9, 1e-299)


@once
def test_a_discounted_reward_in_one_corner_of_a_lattice(caplog):
    states = np.arange(20**3).reshape(20, 20, 20)
    ahead = [
        np.take(states, np.clip(np.arange(20) + k, 0, 19), a) for a in range(3) for k in (-1, 1)
    ]
    chain = mc.Chain.from_weights(mc.Edges(np.tile(states.ravel(), 6), np.ravel(ahead)))
    corner = states.ravel() == 0
    with caplog.at_level("INFO", "markovcore"):
        totals = chain.expected_reward(corner, discount=0.5)
    close(totals, chain.expected_reward(corner, discount=0.5, steps=400), 4e-10)
    assert caplog.messages[-1].startswith("plain series")


@once
def test_a_wide_band_goes_straight_to_elimination(caplog):
    from scipy.stats import binom

    n = 1200
    counts = np.arange(n)
    chain = mc.Chain(binom.pmf(counts, n - 1, counts[:, None] / (n - 1)))
    with caplog.at_level("INFO", "markovcore"):
        # In Wright and Fisher's model an allele takes over with the chance of its share.
        close(chain.hitting_probability(n - 1), counts / (n - 1), 1e-10)
    assert [record.args[0] for record in caplog.records] == ["elimination"]


@pytest.mark.parametrize("leak", [0.3, 1e-3, 1e-13])
def test_laps_do_not_miss_a_weak_link(leak):
    rng, period, width = np.random.default_rng(0), 8, 150
    inner = np.repeat(np.arange(period * width), 5)
    onward = (inner // width + 1) % period * width + np.concatenate(
        [np.column_stack([rng.permutation(width) for _ in range(5)]).ravel() for _ in range(period)]
    )
    n = period * width
    # Two copies of a doubly stochastic chain, which are left at different rates.
    edges = mc.Edges(
        np.concatenate([inner, inner, inner + n, inner + n]),
        np.concatenate([onward, onward + n, onward + n, onward]),
        np.repeat([1 - leak, leak, 1 - 3 * leak, 3 * leak], len(inner)),
    )
    close(mc.Chain.from_weights(edges).stationary(), np.repeat([0.75 / n, 0.25 / n], n), 1e-9)


@pytest.mark.parametrize("period", [6, 52])
def test_a_long_period_is_solved_by_laps(period, request, caplog):
    rng, width = np.random.default_rng(period), 1300 // period + 60
    sources = np.repeat(np.arange(period * width), 6)
    targets = (sources // width + 1) % period * width + rng.integers(width, size=len(sources))
    edges = mc.Edges(sources, targets, rng.random(len(sources)))

    def answers():
        chain = mc.Chain.from_weights(edges)
        return chain.stationary(), chain.hitting_time(7), chain.expected_visits(0, until=7)

    request.getfixturevalue("no_elimination")
    with caplog.at_level(logging.INFO, "markovcore"):
        found = answers()
    counts = list(map(int, re.findall(r"after (\d+) iterations", caplog.text)))
    assert len(counts) == 2
    assert max(counts) < 25
    assert int(re.findall(r"two runs of (\d+) steps", caplog.text)[0]) < 10
    matrix, others = mc.Chain.from_weights(edges).to_scipy(), np.arange(period * width) != 7
    pi, times, visits = map(np.asarray, found)
    close(pi @ matrix, pi, 1e-8)
    close((1 + matrix @ times)[others], times[others], 1e-8)
    close((visits @ matrix + np.eye(1, len(pi))[0])[others], visits[others], 1e-8)
    close(visits.sum(), times[0], 1e-8)


def test_no_order_is_sought_on_a_large_random_graph(monkeypatch):
    n, rng = 60_000, np.random.default_rng(0)
    sources = np.repeat(np.arange(n), 6)
    monkeypatch.setattr(elimination, "layout", lambda rates, budget: "sought")

    def layout(sources, targets):
        return costs.usual_layout(mc.Chain.from_weights(mc.Edges(sources, targets))._matrix)

    assert layout(sources, rng.integers(n, size=6 * n)) is None
    hubs = (n * rng.random(6 * n) ** 2).astype(int)
    assert layout(np.append(sources, hubs), np.append(hubs, sources)) is None
    # Small random graphs in a row, and a tree, both have cheap orders.
    assert layout(sources, (sources // 200 * 200 + rng.integers(210, size=6 * n)) % n)
    children = (sources * 5 + np.tile(np.arange(1, 7), n)).clip(max=n - 1)
    children[5::6] = np.maximum(np.arange(n) - 1, 0) // 5
    assert layout(sources, children)
    users, items = sources[::2], n + rng.integers(2000, size=3 * n)
    assert layout(np.append(users, items), np.append(items, users))


@once
def test_a_neck_is_removed_from_a_large_random_graph():
    n, length, width, rng = 60_000, 300, 6, np.random.default_rng(0)
    core, neck = np.repeat(np.arange(n), 6), np.repeat(np.arange(length * width), 2 * width)
    ahead = (neck // width + np.resize([-1, 1], len(neck))) * width + np.arange(len(neck)) // 2 % 6
    sources = np.concatenate([core, n + neck, np.arange(n - width, n)])
    targets = np.concatenate([rng.integers(n, size=6 * n), n + ahead, np.arange(n, n + width)])
    rates = mc.Chain.from_weights(mc.Edges(sources, targets % (n + length * width)))._matrix
    assert costs.usual_layout(rates) is None
    assert without_necks(rates, np.zeros(rates.n)).rates.n < n + length * width // 4


@once
@pytest.mark.parametrize(
    "make",
    [
        lambda: invented.nested_rings(8, 4, 1e-4),
        lambda: invented.shifting_text(4, 6, 40),
        lambda: invented.move_to_front(7, 1e-17),
    ],
)
def test_aggregation_follows_one_way_flows(make, caplog):
    case = make().shuffled(1)
    with caplog.at_level(logging.INFO, "markovcore"):
        found = multilevel.balance(chain_of(case)._matrix.off_diagonal(), None)
    assert worst_error(found.shares(), case.stationary[0]) < 1e-9
    assert int(re.search(r"(\d+) cycles", caplog.text)[1]) < 60


@once
def test_aggregation_regroups_as_deep_traps_fill():
    case = invented.trapped_web(3000, 500, 200)
    found = multilevel.balance(chain_of(case)._matrix.off_diagonal(), None)
    assert worst_error(found.shares(), case.stationary[0]) < 1e-9


def test_aggregation_sees_an_imbalance_that_no_single_state_shows():
    case = hard.nearly_decomposable(200, coupling=1e-14)
    rates, truth = chain_of(case)._matrix.off_diagonal(), case.stationary[0]
    hierarchy = multilevel._Hierarchy(rates, truth, multilevel._BOLD)
    assert hierarchy.imbalance(truth) < 1e-12
    assert hierarchy.imbalance(truth * np.repeat([1.3, 1, 1, 1], 200)) > 0.1


def test_aggregation_refuses_a_false_fixed_point(monkeypatch):
    rates = chain_of(hard.random_circulation(900))._matrix.off_diagonal()
    monkeypatch.setattr(multilevel._Hierarchy, "cycle", lambda self, mass: np.ones(len(mass)))
    assert multilevel.balance(rates, None) is None


@pytest.mark.parametrize("seed", range(6))
def test_a_ragged_band_is_eliminated_like_a_full_array(seed):
    n, rng = 650, np.random.default_rng(seed)
    lags = np.arange(n) - np.arange(n)[:, None]
    ahead, back = rng.integers(1, [[40], [200]][:: 1 if seed % 2 else -1], (2, n))
    rates = rng.random((n, n)) * (lags <= ahead[:, None]) * (-lags <= back) * (lags != 0)
    rates[rng.integers(n), rng.integers(n)] += seed > 2
    np.fill_diagonal(rates, 0)
    exits, given = rng.random((2, n))
    direct = elimination.Elimination(
        matrix := stored(rates), exits, elimination.dense_layout(matrix)
    )
    expected = np.linalg.solve(np.diag(rates.sum(axis=1) + exits) - rates, given)
    close(direct.solve(given, left=False).floats(), expected, 1e-11)

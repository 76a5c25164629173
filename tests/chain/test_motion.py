import pickle
import tracemalloc
from itertools import pairwise

import numpy as np
import pytest
import scipy.sparse as sp
from support import hard_chains
from support.checks import chain_of, close, digits, once, oracle_paths, random_matrix

import markovcore as mc
from markovcore._algorithms import powers

WEATHER = mc.Chain([[0.8, 0.2], [0.4, 0.6]], ["sun", "rain"])


def test_known_steps():
    onegin = mc.Chain.from_weights([[1104, 7534], [7534, 3827]], "vc")
    digits([onegin["v", "v"], onegin["c", "v"], onegin.step("v", 2)["v"]], [0.128, 0.663, 0.595], 3)
    digits(onegin.stationary()["v"], 0.432, 3)
    close([WEATHER.step(day, 2)["rain"] for day in WEATHER.states], [0.28, 0.44])
    bicycles = mc.Chain([[0.7, 0.3], [0.2, 0.8]])
    close(np.asarray(bicycles.evolve(1, 3))[:, 0], [0, 0.2, 0.3, 0.35])
    close(bicycles.stationary(), [0.4, 0.6])
    pages = mc.Chain.from_weights(mc.Edges("abccde", "bcaded"))
    digits(pages.step([0.2] * 5, 100).probs[3:], [0.467, 0.533], 3)
    digits(pages.step([0.2] * 5, 101).probs[3:], [0.533, 0.467], 3)
    close(pages.stationary(), [0, 0, 0, 0.5, 0.5])
    close(pages.damped().stationary(), mc.pagerank(pages), 1e-8)


def test_every_spelling_of_a_start():
    for start in (
        "rain",
        {"rain": 1},
        [0.0, 1.0],
        np.array([0, 1], "f4"),
        mc.Distribution([1], ["rain"]),
    ):
        close(WEATHER.step(start), [0.4, 0.6])
    with pytest.raises(mc.InputError, match=r"labels or probabilities.*\[1\.0, 0\.0\].*mapping"):
        mc.Chain(np.eye(2)).step([1, 0])
    with pytest.raises(mc.UnknownStateError, match="'snow' in start"):
        WEATHER.step({"snow": 1})


@pytest.mark.parametrize(("n", "density"), [(5, 1), (300, 0.01), (300, 0.9)])
@pytest.mark.parametrize("steps", [0, 1, 7, 1000])
def test_steps_and_powers_match_numpy(n, density, steps):
    matrix = random_matrix(n, density)
    chain, power = mc.Chain(matrix), np.linalg.matrix_power(matrix, steps)
    close(chain.step(1, steps), power[1], 1e-11)
    close(np.asarray(chain.evolve(1, steps))[-1], power[1], 1e-11)
    close(chain.power(steps).to_numpy(), power, 1e-11)


def test_very_many_steps():
    close(WEATHER.step("sun", 10**15), [2 / 3, 1 / 3], 1e-14)
    close(mc.Chain(np.roll(np.eye(7), 1, 1)).step(0, 10**15), np.eye(7)[10**15 % 7])
    slow = mc.Chain([[1, 1e-17], [2e-17, 1]])
    close(slow.step(0, 10**15)[1], -np.expm1(-0.03) / 3)
    close(slow.power(10**17)[0, 1], -np.expm1(-3) / 3)


def test_a_large_chain_jumps_to_its_limit():
    n = 20_000
    ring = mc.Chain(mc.Edges(range(n), np.roll(range(n), -1)))
    assert ring.step(5, 10**30 + 7)[12] == pytest.approx(1)
    assert ring.power(10**15 + 3)[0, 3] == 1
    star = hard_chains.star(n)
    close(chain_of(star).step(0, 10**15 + 1).probs[1:], 2 * star.pi[1:], 1e-9)


def test_dense_answers_of_large_chains_are_refused():
    n = 100_000
    chain = mc.Chain.from_weights(
        mc.Edges(np.repeat(range(n), 5), np.random.default_rng(0).integers(n, size=5 * n))
    )
    for call, way in [
        (chain.to_numpy, "to_scipy"),
        (chain.damped, "pagerank"),
        (lambda: chain.power(50), "step"),
        (lambda: chain.evolve(0, 10**9), "step"),
        (lambda: chain.simulate(0, 10**14), "occupancy"),
    ]:
        with pytest.raises(mc.TooLargeError, match=way):
            call()


def test_log_prob_of_many_walkers():
    paths = WEATHER.simulate("sun", 3, walkers=20, rng=0)
    chances = [np.prod([WEATHER[pair] for pair in pairwise(path)]) for path in paths]
    close(WEATHER.log_prob(paths), np.log(chances))
    assert WEATHER.log_prob(paths[:0]).shape == (0,)
    assert WEATHER.log_prob(paths[:2, :1]).tolist() == [0, 0]
    sticky = mc.Chain([[1, 1e-20], [0, 1]])
    found = sticky.log_prob(np.array([[0, 0, 0], [0, 1, 1], [1, 0, 0]]).T.copy().T)
    close(found, [-2e-20, np.log(1e-20), -np.inf])
    with pytest.raises(mc.InputError, match="one in each row"):
        WEATHER.log_prob(paths[None])


def test_log_prob():
    close(WEATHER.log_prob(np.array(["sun", "rain", "rain"])), np.log(0.12))
    assert WEATHER.log_prob(["sun"]) == 0
    assert mc.Chain(np.eye(2)).log_prob([0, 1]) == -np.inf
    with pytest.raises(mc.UnknownStateError, match="-1 in path"):
        mc.Chain(np.eye(2)).log_prob(np.array([0, -1]))


@pytest.mark.parametrize("bits", [np.random.PCG64, np.random.PCG64DXSM, np.random.Philox])
@pytest.mark.parametrize(
    ("n", "density", "walkers", "steps"),
    [
        (3, 1, 1, 70_001),
        (400, 1, 1, 40_000),
        (3000, 0.001, 70, 1500),
        (10, 0.5, 40_000, 1),
        (5, 1, 3, 0),
    ],
)
def test_paths_follow_the_rule(bits, n, density, walkers, steps):
    chain, start = mc.Chain(random_matrix(n, density)), mc.Simplex(n).sample(rng=0)
    theirs = np.random.Generator(bits(4))
    expected = oracle_paths(chain.to_numpy(), start, theirs.random((walkers, steps + 1)))
    following = theirs.random()
    for threads in 1, 3:
        ours = np.random.Generator(bits(4))
        with mc.options(threads=threads):
            np.testing.assert_array_equal(
                chain.simulate(start, steps, walkers=walkers, rng=ours), expected
            )
        assert ours.random() == following


@pytest.mark.parametrize("bits", [np.random.PCG64, np.random.MT19937])
@pytest.mark.parametrize("steps", [6, 3000])
def test_ranges_thinning_and_occupancy_are_parts_of_one_run(bits, steps):
    chain = mc.Chain(random_matrix(6), list("abcdef"))

    def rng():
        return np.random.Generator(bits(2))

    whole = chain.simulate("b", steps, walkers=90, rng=rng())
    for a, b in (0, 10), (10, 90), (7, 7):
        source, reference = rng(), rng()
        part = chain.simulate("b", steps, walkers=range(a, b), every=4, rng=source)
        np.testing.assert_array_equal(part, whole[a:b, ::4])
        assert source.random() == reference.random(b * (steps + 1) + 1)[-1]
    np.testing.assert_array_equal(chain.simulate("b", steps, rng=rng()), whole[0])
    positions = chain.simulate("b", steps, walkers=90, indices=True, rng=rng())
    np.testing.assert_array_equal(np.asarray(chain.states)[positions], whole)
    close(
        chain.occupancy("b", steps, walkers=90, rng=rng()),
        np.bincount(positions.ravel()) / whole.size,
    )


@once
def test_a_long_path_is_the_same_where_a_second_thread_draws_for_it():
    chain, runs = mc.Chain(random_matrix(6), list("abcdef")), []
    for threads in 1, 2:
        with mc.options(threads=threads):
            path = chain.simulate("b", 1_200_000, indices=True, rng=3)
            sparser = chain.simulate("b", 1_200_000, every=7, rng=3)
            runs.append((path, sparser, np.asarray(chain.occupancy("b", 1_200_000, rng=3))))
    for alone, helped in zip(*runs, strict=True):
        np.testing.assert_array_equal(alone, helped)


@pytest.mark.parametrize("n", [10, 300])
@pytest.mark.parametrize("stay", [0.9, 0.995, 0.9999])
def test_a_long_path_follows_the_rule_where_walks_are_slow_to_meet(n, stay):
    chain = mc.Chain(stay * np.eye(n) + (1 - stay) * random_matrix(n))
    path = chain.simulate(0, 100_000, rng=5)
    uniforms = np.random.default_rng(5).random(len(path))[1:]
    edges = np.pad(chain.to_numpy().cumsum(1), ((0, 0), (1, 0)))
    assert (edges[path[:-1], path[1:]] <= uniforms).all()
    assert (uniforms < edges[path[:-1], path[1:] + 1]).all()


def test_each_walker_has_its_own_start():
    starts = ["rain", "sun", "rain"]
    paths = WEATHER.simulate(starts, 20, each=True, rng=0)
    for w, start in enumerate(starts):
        np.testing.assert_array_equal(paths[w], WEATHER.simulate(start, 20, walkers=3, rng=0)[w])
    for listed in starts, starts[1:]:
        np.testing.assert_array_equal(
            WEATHER.simulate(listed, 20, each=True, walkers=range(1, 3), rng=0), paths[1:]
        )
    with pytest.raises(mc.InputError, match="3 labels for 2 walkers"):
        WEATHER.simulate(starts, 1, each=True, walkers=2)
    with pytest.raises(mc.InputError, match="list a label for each walker"):
        WEATHER.simulate(set(starts), 1, each=True)


@pytest.mark.parametrize(
    "bad", [{"steps": -1}, {"steps": 2.5}, {"every": 0}, {"walkers": range(0, 4, 2)}]
)
def test_bad_counts(bad):
    with pytest.raises(mc.InputError, match=next(iter(bad))):
        WEATHER.simulate("sun", **{"steps": 1} | bad)


def test_walkers_on_a_real_graph_agree_with_its_stationary_distribution(data):
    chain = mc.Chain.from_weights(mc.Edges(*np.loadtxt(data / "wiki-Vote.txt").T), dead_ends="drop")
    limit = chain.long_run(mc.Distribution.uniform(chain.states))
    # Sampling error is near 0.01; moving a twentieth of the mass would fail.
    assert abs(chain.occupancy(limit, 100, walkers=20_000, rng=0).probs - limit.probs).sum() < 0.04


@once
def test_memory_for_each_transition():
    n, size = 100_000, 1_000_000
    rng = np.random.default_rng(0)
    matrix = sp.csr_array(
        (rng.random(size), rng.integers(n, size=size), np.arange(0, size + 1, 10)), (n, n)
    )
    mc.Chain(random_matrix(500, 0.01)).step(0)
    tracemalloc.start()
    chain = mc.Chain.from_weights(matrix)
    built = tracemalloc.get_traced_memory()[0]
    chain.step(0), chain.simulate(0, 1000), chain.simulate(0, 1000)
    tables = tracemalloc.get_traced_memory()[0] - built
    tracemalloc.reset_peak()
    chain.simulate(0, 10**6, walkers=20, every=10**5)
    buffers = tracemalloc.get_traced_memory()[1] - built - tables
    tracemalloc.stop()
    assert built < 12 * size + 16 * n
    assert tables < 32 * size
    assert buffers < 8e6
    assert len(pickle.dumps(chain)) < 12 * size + 16 * n


@pytest.mark.parametrize(("n", "links"), [(40_000, 3), (600, 900)])
@pytest.mark.parametrize("steps", [0, 3, 12])
@pytest.mark.parametrize("start", [7, {7: 0.25, 599: 0.75}])
def test_mass_on_few_states_spreads_as_through_the_whole_matrix(n, links, steps, start):
    rng, sources = np.random.default_rng(0), np.repeat(np.arange(n), links)
    targets, weights = rng.integers(n, size=len(sources)), rng.random(len(sources))
    chain = mc.Chain.from_weights(mc.Edges(sources, targets, weights))
    chances, mass = weights / np.bincount(sources, weights)[sources], np.zeros(n)
    mass[[7, 599]] = (1, 0) if start == 7 else (0.25, 0.75)
    for _ in range(steps):
        mass = np.bincount(targets, mass[sources] * chances, n)
    np.testing.assert_allclose(chain.step(start, steps).probs, mass, rtol=1e-12)


def test_the_chance_of_a_nearly_certain_path_keeps_its_digits():
    chain = mc.Chain([[1, 1e-20], [0.5, 0.5]])
    close(chain.log_prob([0] * 1001), -1e-17)
    assert chain.log_prob([1]) == 0


def test_a_sparse_power_that_fills_in():
    n, rng = 1500, np.random.default_rng(0)
    links = mc.Edges(np.arange(n).repeat(4), rng.integers(n, size=4 * n), rng.random(4 * n))
    chain = mc.Chain.from_weights(links)
    assert powers._is_worth_stepping(chain._matrix, 8)
    close(chain.power(8).to_numpy(), np.linalg.matrix_power(chain.to_numpy(), 8))


@once
@pytest.mark.parametrize("is_triangular", [False, True])
def test_powers_that_skip_empty_corners(is_triangular):
    rng, n = np.random.default_rng(0), 700
    weights = np.triu(
        np.tril(rng.random((n, n)), n if is_triangular else 9), -4 * (not is_triangular)
    )
    chain = mc.Chain.from_weights(weights)
    close(chain.power(1000).to_numpy(), np.linalg.matrix_power(chain.to_numpy(), 1000), 1e-10)


@pytest.mark.parametrize("share", [0.3, 0.9])
def test_a_first_short_run_builds_no_tables(share):
    rng, n = np.random.default_rng(0), 600
    chain = mc.Chain.from_weights(rng.random((n, n)) * (rng.random((n, n)) < share))
    uniforms, start = np.random.default_rng(1).random((3, 11)), np.full(n, 1 / n)
    expected = oracle_paths(chain.to_numpy(), start, uniforms)
    WEATHER.simulate([0.5, 0.5], 1)
    tracemalloc.start()
    first = chain.simulate(start, 10, walkers=3, rng=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * n * n
    assert np.array_equal(first, expected)
    assert np.array_equal(chain.simulate(start, 10, walkers=3, rng=1), expected)


def test_a_start_may_have_no_axis_and_paths_may_be_lists():
    chain = mc.Chain([[0.5, 0.5], [0.25, 0.75]], [7, 3])
    assert chain.step(np.array(3))[7] == 0.25
    close(chain.log_prob([[7, 3], [3, 7, 7]]), np.log([0.5, 0.125]))
    with pytest.raises(mc.UnknownStateError, match="0 in targets"):
        chain.hitting_time(range(10**15))

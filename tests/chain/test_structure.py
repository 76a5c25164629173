from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given, strategies as st
from scipy.sparse.csgraph import connected_components
from scipy.special import softmax
from support import exact, hard_chains
from support.checks import chain_of, close, once, random_matrix

import markovcore as mc

FORK = mc.Chain([[0, 0.25, 0.75], [0, 1, 0], [0, 0, 1]])


def test_known_stationary_vectors():
    close(mc.Chain([[1, 1e-17], [2e-17, 1]]).stationary(), [2 / 3, 1 / 3])
    walk = mc.Chain([[0, 1, 0], [0.5, 0, 0.5], [0, 1, 0]])
    assert (walk.period, walk.is_irreducible, walk.is_reversible) == (2, True, True)
    close(walk.stationary(), [0.25, 0.5, 0.25])
    close(mc.Chain([[1]]).stationary(), [1])


def test_several_closed_classes():
    for call in FORK.stationary, FORK.entropy_rate, lambda: FORK.asymptotic_variance([0, 1, 2]):
        with pytest.raises(mc.NotUniqueError, match="2 closed classes, those of 1, 2"):
            call()
    close(list(FORK.stationary_distributions()), [[0, 1, 0], [0, 0, 1]])
    close(FORK.long_run(0), [0, 0.25, 0.75])
    assert not FORK.is_reversible


def test_classes_and_periods():
    pages = mc.Chain.from_weights(mc.Edges("abccde", "bcaded"))
    assert pages.classes() == [(list("abc"), False, 3), (list("de"), True, 2)]
    assert FORK.classes()[0] == ([0], False, 0)
    assert mc.Chain(mc.Edges(range(10), [1, 2, 3, 0, 5, 6, 7, 8, 9, 4])).period == 12
    ring = chain_of(hard_chains.cycle(100_000))
    assert [(len(c.states), c.period) for c in ring.classes()] == [(100_000, 100_000)]


@given(st.integers(0, 999), st.sampled_from([1, 1.5, 3]))
def test_classes_match_scipy(seed, degree):
    links = mc.Edges(*np.random.default_rng(seed).integers(200, size=(2, int(200 * degree))))
    chain = mc.Chain.from_weights(links, dead_ends="absorb")
    count, number = connected_components(chain.to_scipy(), connection="strong")
    assert len(chain.classes()) == count
    assert all(len(set(number[chain.states.positions(c.states)])) == 1 for c in chain.classes())


def test_many_small_classes():
    blocks = [random_matrix(1 + k % 4, seed=k) for k in range(300)] + [random_matrix(450, 0.002)]
    chain = mc.Chain(sp.block_diag(list(map(sp.coo_array, blocks))))
    limit = chain.long_run(mc.Distribution.uniform(len(chain))).probs
    close(limit @ chain.to_scipy(), limit)
    sizes = [len(block) for block in blocks]
    close(np.bincount(np.repeat(range(301), sizes), limit) * len(chain), sizes)


@given(exact.chains(irreducible=True))
def test_against_fractions(pair):
    matrix, chain = pair
    pi = exact.stationary(matrix)
    close(chain.stationary(), pi, 1e-13)
    close(chain.reverse().to_numpy(), matrix.T * pi / pi[:, None], 1e-13)


@given(exact.chains(irreducible=True), st.lists(st.integers(-5, 5), min_size=6, max_size=6))
def test_variance_and_gradient_against_fractions(pair, values):
    matrix, chain = pair
    f = np.array(values[: len(matrix)], object)
    pi, excess, g = exact.poisson(matrix, f)
    plain = float(pi @ excess**2)
    close(chain.asymptotic_variance(f), pi @ (2 * excess * g - excess**2), 1e-6, 1e-12 * plain)
    slopes = (pi[:, None] * matrix * (g - (matrix @ g)[:, None])).astype(float)
    scale = max(abs(slopes).max(), 1e-3 * float(max(pi * abs(excess))))
    close(chain.stationary_gradient(f), slopes, 0, 1e-6 * scale)


def test_gradient_against_finite_differences():
    matrix, f = random_matrix(6, 0.5), np.arange(6.0) ** 2
    slopes = mc.Chain(matrix).stationary_gradient(f)
    assert slopes.to_scipy().nnz == np.count_nonzero(matrix)
    with np.errstate(divide="ignore"):
        logits = np.log(matrix)
    for i, j in np.ndindex(6, 6):
        nudge = 1e-5 * np.outer(np.eye(6)[i], np.eye(6)[j])
        up, down = (
            mc.Chain(softmax(z, 1)).stationary().expectation(f)
            for z in (logits + nudge, logits - nudge)
        )
        close(slopes[i, j], (up - down) / 2e-5, 1e-6, 1e-9)


def test_gradient_across_a_high_barrier():
    # On a line, raising the logit of k -> k + 1 moves only the balances of k's two edges.
    case = hard_chains.double_well(200, barrier=60)
    f, matrix = np.linspace(0, 1, 200), case.dense()
    above = np.cumsum((case.pi * (f - case.pi @ f))[::-1])[::-1]
    up = np.diag(matrix, 1)
    expected = above[1:] - up * (above[1:] - np.append(0, above[1:-1]))
    close(np.diag(np.asarray(chain_of(case).stationary_gradient(f)), 1), expected, 0, 1e-9)


@once
def test_variance_and_gradient_of_a_large_chain_by_iteration():
    rng, n = np.random.default_rng(0), 30_000
    chain = mc.Chain.from_weights(mc.Edges(np.repeat(range(n), 8), rng.integers(n, size=8 * n)))
    matrix, pi, f = chain.to_scipy().tocoo(), chain.stationary().probs, rng.random(n)
    excess, g = f - pi @ f, np.zeros(n)
    for _ in range(60):
        g = excess + matrix @ g
    close(chain.asymptotic_variance(f), pi @ (2 * excess * g - excess**2), 1e-8)
    slopes = pi[matrix.row] * matrix.data * (g[matrix.col] - (matrix @ g)[matrix.row])
    close(chain.stationary_gradient(f).to_scipy().data, slopes, 0, 1e-8 * slopes.max())


def test_a_gradient_past_float64_is_refused():
    with pytest.raises(mc.ConvergenceError, match="gradient"):
        mc.Chain([[1, 1e-310], [2e-310, 1]]).stationary_gradient([1, 0])


def test_entropy_rate():
    close(mc.Chain([[0.5, 0.5], [1, 0]]).entropy_rate(), 2 / 3 * np.log(2))
    close(mc.Chain([[1, 1e-20], [1e-20, 1]]).entropy_rate(), 1e-20 * (1 + 20 * np.log(10)))


def test_reversibility():
    assert not mc.Chain(random_matrix(4)).is_reversible
    assert not mc.Chain([[1, 1e-20, 2e-20], [2e-20, 1, 1e-20], [1e-20, 2e-20, 1]]).is_reversible
    assert mc.Chain(hard_chains.hypercube(5, 0.3).dense().astype("f4")).is_reversible
    deep = chain_of(hard_chains.double_well(500, barrier=1200))
    close(deep.reverse().to_numpy(), deep.to_numpy())
    with pytest.raises(mc.InputError, match="leaves 0 for good"):
        FORK.reverse()


def test_lumping_a_cube_into_an_urn():
    cube = chain_of(hard_chains.hypercube(3, 0.5))
    ones = [state.bit_count() for state in range(8)]
    parts = [[0], [1, 2, 4], [3, 5, 6], [7]]
    expected = np.array([[3, 3, 0, 0], [1, 3, 2, 0], [0, 2, 3, 1], [0, 0, 3, 3]]) / 6
    for groups in (
        int.bit_count,
        ones,
        np.array(ones),
        dict(enumerate(ones)),
        parts,
        dict(enumerate(parts)),
    ):
        close(cube.lump(groups).to_numpy(), expected)
    with pytest.raises(mc.InputError, match="7 is in 0 groups"):
        cube.lump(parts[:3])
    with pytest.raises(mc.InputError, match="0 and 1 are both in group 'x'"):
        mc.Chain([[1, 0, 2e-17], [0, 1, 1e-17], [0, 0, 1]]).lump("xxy")


def test_knuth_and_yao_die():
    tree = {0: (1, 2), 1: (3, 4), 2: (5, 6), 3: (1, "1"), 4: ("2", "3"), 5: ("4", "5"), 6: (2, "6")}
    half = Fraction(1, 2)
    die = mc.Chain.from_rule(0, lambda s: dict.fromkeys(tree[s], half) if s in tree else {s: 1})
    close([die.absorption()[0, face] for face in "123456"], [1 / 6] * 6)
    close(die.hitting_time(list("123456"))[0], 11 / 3)


def test_bad_rules():
    with pytest.raises(mc.TooLargeError, match="more than 100 states"):
        mc.Chain.from_rule(0, lambda k: {k + 1: 1}, max_states=100)
    with pytest.raises(mc.InputError, match=r"rule\(1\) gave \{1: 0\.5\}.*add them up"):
        mc.Chain.from_rule(0, lambda k: {1: 1 / (k + 1), 2: 0})
    with pytest.raises(mc.InputError, match=r"rule\(2\) gave \{\}.*at an end"):
        mc.Chain.from_rule(0, lambda k: {k + 1: 1} if k < 2 else {})
    with pytest.raises(mc.InputError, match="only rounding"):
        mc.Chain.from_rule(0, lambda k: {0: 0.8, 1: 0.2, 2: 1 - 0.8 - 0.2})
    with pytest.raises(mc.InputError, match=r"rule\(0\) gave None"):
        mc.Chain.from_rule(0, lambda k: None)


@pytest.mark.parametrize("huge", [1e100, 1e200, -1e308])
def test_fluctuations_ignore_f_on_transient_states(huge):
    chain = mc.Chain([[0, 0.5, 0.5], [0, 0.9, 0.1], [0, 0.3, 0.7]])
    assert chain.asymptotic_variance([huge, 1, 2]) == pytest.approx(0.75, rel=1e-12)
    slopes = chain.stationary_gradient([huge, 1e-120, 2e-120])
    assert slopes[1, 2] * 1e120 == pytest.approx(0.16875, rel=1e-12)


@pytest.mark.parametrize(("base", "n"), [(2, 700), (3, 400), (4, 400)])
def test_asymptotic_variance_of_a_huge_f_on_states_whose_shares_underflow(base, n):
    matrix = 0.1 * np.eye(n, k=1) + 0.8 * np.eye(n, k=-1)
    matrix += np.diag(1 - matrix.sum(axis=1))
    shares = np.array([Fraction(1, 8**k) for k in range(n)])
    shares /= shares.sum()
    f = np.array([base**k for k in range(n)], object)
    excess = f - shares @ f
    crossing = np.cumsum(shares * excess)
    exact = 2 * (crossing**2 / (shares / 10)).sum() - shares @ excess**2
    found = mc.Chain(matrix).asymptotic_variance(f.astype(float))
    assert found == pytest.approx(float(exact), rel=1e-9)


def test_a_variance_that_is_huge_only_beside_the_spread_of_f():
    """The walk rests in 2 and 3 for 1e400 steps, and that is a share of 2e-200 of its time."""
    chain = mc.models.birth_death([1e-300, 1e-300, 1e-100], [0.5, 1e-200, 1e-300])
    close(chain.asymptotic_variance([0, 1, 2, 3]), 3.6e201, 1e-9)


@pytest.mark.parametrize(("into", "out"), [(1e-16, 1e-14), (1e-24, 1e-13), (1e-40, 1e-20)])
def test_fluctuations_of_a_fast_chain_with_one_rare_sticky_state(into, out):
    into, out, sizes = Fraction(into), Fraction(out), np.array([200, 199, 1])
    spread = np.array([Fraction(200, 399), Fraction(199, 399)])
    lumped = np.array([[*spread * (1 - into), into]] * 2 + [[*spread * out, 1 - out]])
    group, f = np.repeat(np.arange(3), sizes), np.array([0, 1, 1], object)
    each = np.ix_(group, group)
    chain = mc.Chain((lumped / sizes).astype(float)[each])
    pi, excess, g = exact.poisson(lumped, f)
    close(chain.asymptotic_variance(f[group]), pi @ (2 * excess * g - excess**2), 1e-6)
    slopes = pi[:, None] * lumped * (g - (lumped @ g)[:, None]) / np.outer(sizes, sizes)
    slopes = slopes.astype(float)[each]
    close(chain.stationary_gradient(f[group]), slopes, 0, 1e-6 * abs(slopes).max())


def test_groups_with_gaps():
    chain = mc.Chain([[0.5, 0.25, 0.25], [0.5, 0, 0.5], [0.5, 0.5, 0]], list("abc"))
    lumped = chain.lump(pd.Series(["x", "y", "y", None], list("abca")))
    assert list(lumped.states) == ["x", "y"]
    close(lumped.to_numpy(), np.full((2, 2), 0.5))
    with pytest.raises(mc.InputError, match="'a' is in 0 groups"):
        chain.lump(pd.Series([], dtype=object))


def test_a_number_past_float64_is_bad_input():
    with pytest.raises(mc.InputError, match="damping"):
        FORK.damped(10**400)


@pytest.mark.parametrize("spoilt", [None, 5, 6000])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_reversibility_of_a_large_ring_of_triangles(spoilt, dtype):
    n = 12_000
    rows = np.tile(np.arange(n), 2)
    columns = (rows + np.repeat([1, 2], n)) % n
    weights = np.tile(np.random.default_rng(0).random(2 * n) + 0.1, 2)
    if spoilt:
        weights[spoilt] *= 2
    edges = mc.Edges(np.append(rows, columns), np.append(columns, rows), weights.astype(dtype))
    assert mc.Chain.from_weights(edges).is_reversible == (spoilt is None)


def test_a_trap_where_f_is_at_its_mean_does_not_magnify_rounding():
    def variance(leak):
        weights = np.pad(np.full((4, 4), 0.25), (1, 0))
        weights[0, :2], weights[4, 0] = (1, leak), leak * 1e-4
        return mc.Chain(weights).asymptotic_variance([0, -1.5, -0.5, 0.5, 1.5])

    close(variance(1e-18), 1.25 / (1 + 0.25e-4), 1e-6)
    with pytest.raises(mc.ConvergenceError, match="lost to rounding"):
        variance(1e-40)


@pytest.mark.parametrize("n", [40, 100])
def test_a_full_chain_lumps_into_few_groups(n):
    small, group = np.array([[0.5, 0.5], [1, 0]]), np.arange(n) % 2
    table = small[group][:, group] / (n / 2)
    close(mc.Chain(table).lump(group).to_numpy(), small)
    table[0] = table[1]
    with pytest.raises(mc.InputError, match="not a Markov chain"):
        mc.Chain(table).lump(group)


@pytest.mark.parametrize("outer", [tuple, iter, lambda parts: dict(enumerate(parts)).values()])
@pytest.mark.parametrize("inner", [set, frozenset, tuple])
def test_a_partition_in_any_container(outer, inner):
    ring = mc.Chain([[0, 0.5, 0, 0.5], [0.5, 0, 0.5, 0]] * 2)
    close(ring.lump(outer([inner([0, 2]), inner([1, 3])])).to_numpy(), [[0, 1], [1, 0]])


def test_input_whose_meaning_is_in_doubt_is_refused():
    pd = pytest.importorskip("pandas")
    chain = mc.Chain([[0.5, 0.25, 0.25]] * 3)
    twice = pd.Series([0.5, 0.5, 0.5], [0, 1, 1])
    for call, message in [
        (lambda: chain.hitting_time(pd.DataFrame([2])), "targets is a table"),
        (lambda: chain.lump({"a", "b", "c"}), "groups is a set"),
        (lambda: chain.step(0, np.timedelta64(3, "ns")), "Give a whole number"),
        (lambda: mc.Chain.from_rule(0, lambda _: twice), "row 0 has several numbers for 1"),
        (lambda: mc.Chain({0: twice, 1: twice}), "row 0 has several numbers for 1"),
        (lambda: mc.Chain.from_rule(0, lambda _: {0: 0.5, 1: pd.NA}), "one number for each"),
    ]:
        with pytest.raises(mc.InputError, match=message):
            call()

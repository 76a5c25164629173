"""Each native kernel against its fallback, on the same arguments."""

import pkgutil
import sys
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, strategies as st
from support.checks import close, once

import markovcore as mc
from markovcore._algorithms.counting import pair_counts, window_counts
from markovcore._algorithms.solver import cascade, elimination, panels
from markovcore._algorithms.solver.cascade import Cascade
from markovcore._algorithms.solver.scaled import Scaled
from markovcore._algorithms.solver.thinned import Thinned
from markovcore._algorithms.solver.transient import Transient
from markovcore._core.dense import stored
from markovcore._core.sequences import Sequences
from markovcore._core.sparse import Sparse
from markovcore._core.states import States
from markovcore._core.stretches import by_stretch
from markovcore._kernels import FALLBACK, NATIVE, fallback, native

pytestmark = once
seeds = st.integers(0, 2**32)


def equal(first, second):
    if isinstance(first, tuple | list):
        assert len(first) == len(second)
        for pair in zip(first, second, strict=True):
            equal(*pair)
    else:
        np.testing.assert_array_equal(first, second, strict=isinstance(first, np.ndarray))


def both(call):
    return call(NATIVE), call(FALLBACK)


def backward(task, jobs):
    return [task(job) for job in reversed(range(jobs))]


def entries(seed, most=60):
    rng = np.random.default_rng(seed)
    n = int(rng.integers(1, most))
    size = int(n * rng.choice([0.5, 1.5, 3, 50])) + 1
    rows, columns = rng.integers(n, size=(2, size), dtype=np.int32)
    return rng, n, rows, columns, 10 ** rng.uniform(-9, 0, size)


def graph(seed, ring=False, most=60):
    rng, n, rows, columns, values = entries(seed, most)
    if ring:
        rows, columns = np.append(rows, np.arange(n)), np.append(columns, np.roll(np.arange(n), 1))
        values = np.append(values, np.ones(n))
    return rng, Sparse.from_entries(n, rows, columns, values).tidied()


def test_every_fallback_has_a_native_twin():
    names = [
        {module.name for module in pkgutil.iter_modules(p.__path__)} for p in (native, fallback)
    ]
    assert names[0] - {"_cyutility"} == names[1]


@given(seeds, st.integers(0, 2**70), st.integers(1, 9), st.integers(0, 2**40))
def test_uniforms(seed, position, width, gap):
    state, outs = np.random.PCG64(seed).state, np.empty((2, 3, width))
    for kernels, out in zip((NATIVE, FALLBACK), outs, strict=True):
        kernels.uniforms.fill(state, position, width + gap, out)
    equal(*outs)


@given(seeds, st.sampled_from([1, 2, 7, 300, 70_000]), st.sampled_from([1, 30]))
def test_draws(seed, n, skew):
    rng = np.random.default_rng(seed)
    weights = rng.random(n) ** skew * (rng.random(n) < 0.7)
    weights[rng.integers(n)] = 1
    cumulative = np.cumsum(weights) / np.cumsum(weights)[-1]
    u = np.concatenate(
        [rng.random(3000), cumulative, np.nextafter(cumulative, 0), np.arange(64) / 64]
    )
    u = u[u < 1]

    def search(kernels):
        out, sampler = np.empty(len(u), np.int64), kernels.draws.Sampler(cumulative)
        sampler.search(u, out)
        return out, [sampler.draw(np.random.default_rng(k)) for k in range(9)]

    equal(*both(search))


@pytest.mark.parametrize("narrow_pairs", [2**32, 0], ids=["narrow", "wide"])
@given(
    seeds, st.sampled_from([(1, 50), (5, 50), (70, 20), (1, 15_000)]), st.sampled_from([60, 9000])
)
def test_walks_even_on_the_edges_of_intervals(monkeypatch, narrow_pairs, seed, shape, most):
    monkeypatch.setattr(NATIVE.walks, "NARROW_PAIRS", narrow_pairs)
    rng, matrix = graph(seed, ring=True, most=most)
    edges = FALLBACK.walks.Walker(*matrix.arrays, by_stretch)._cumulative * 2.0**53
    draws = np.ceil(rng.choice(edges, shape)) - rng.integers(2, size=shape)
    u = np.where(
        rng.random(shape) < 0.5, rng.random(shape), np.minimum(draws, 2.0**53 - 1) / 2.0**53
    )
    start = rng.integers(matrix.n, size=shape[0])

    def walk(kernels):
        current, out, counts = start.copy(), np.empty(shape, np.int64), np.zeros(matrix.n, np.int64)
        kernels.walks.Walker(*matrix.arrays, by_stretch).walk(current, u, out)
        kernels.counts.tally(out.ravel(), 0, counts)
        kernels.walks.Scanner(*matrix.arrays).walk(last := start.copy(), u, scanned := 0 * out)
        equal((last, scanned), (current, out))
        return current, out, counts

    equal(*both(walk))


@given(seeds, st.booleans(), st.booleans(), st.sampled_from([60, 200_000]))
def test_products(seed, weighted, exact, most):
    rng = np.random.default_rng(seed)
    n = int(rng.integers(1, most))
    matrix = Sparse.from_entries(n, *rng.integers(n, size=(2, 3 * n)), rng.random(3 * n))
    n *= 1 if exact else 1 + seed % 2
    share, base, before = (
        rng.random(n) * (rng.random(n) < 0.8),
        rng.random(n),
        rng.random((2, n)) / n / 9,
    )

    def step(kernels):
        product = kernels.products.Product(
            *matrix.arrays[:2],
            matrix.data if weighted else None,
            share,
            backward,
        )
        after = np.empty((2, n))
        parts = [
            product.step(b, before, after, 0.9, base, 1e-9, 0.05 * (not exact), exact)
            for b in range(product.blocks)
        ]
        return after, np.sum(parts, axis=0)

    ours, theirs = both(step)
    equal(ours[0], theirs[0])
    close(ours[1], theirs[1])


@given(seeds)
def test_rows(seed):
    rng, n, rows, columns, values = entries(seed)
    values *= rng.random(len(values)) < 0.9
    kept = np.flatnonzero(rng.random(n) < 0.7)
    place = np.full(n, -1, np.int32)
    place[kept] = np.arange(len(kept))
    asked, orders = rng.integers(n, size=(2, 50)), (rng.permutation(n), rng.permutation(n))

    def everything(kernels):
        rough = kernels.rows.bucket(n, rows, columns, values, 1 + seed % 3, backward)
        tidy, sums, dense = kernels.rows.tidy(*rough), np.empty(n), np.zeros((n, n))
        shares = np.empty(len(values))
        facts = kernels.sums.survey(*tidy, sums), kernels.sums.survey(*rough, sums)
        kernels.sums.divide(rough[0], rough[2], sums + 1, shares)
        kernels.rows.expand(*tidy, dense)
        facts += (kernels.sums.running_sums(tidy[0], tidy[2]),)
        equal(kernels.rows.compress(dense), tidy)
        facts += (kernels.rows.owners(tidy[0]),)
        square = kernels.rows.tidy(*kernels.rows.multiply(tidy, tidy, n * n))
        assert kernels.rows.multiply(tidy, tidy, len(square[2]) - 1) is None
        surprises = np.zeros(len(tidy[2])), np.zeros(n)
        kernels.sums.surprises(tidy, n // 3, n, sums, *surprises)
        found = kernels.rows.locate(*tidy[:2], *asked)
        turned = np.zeros((len(orders[0][1:]), len(orders[1])))
        size = kernels.rows.permute(dense.T[::-1], orders[0][1:], orders[1], turned)
        assert size == np.count_nonzero(turned)
        return (
            rough,
            tidy,
            facts,
            sums,
            shares,
            square,
            found,
            kernels.rows.restrict(*tidy, kept, place, seed % 2 == 0),
            turned,
            surprises,
        )

    equal(*both(everything))


@given(seeds, st.sampled_from([10, 400, 5000]))
def test_graphs(seed, most):
    rng, matrix = graph(seed, most=most)
    masks = rng.random((2, matrix.n)) < 0.1

    def everything(kernels):
        component, closed = kernels.graphs.components(*matrix.arrays[:2], backward)
        periods, depths = kernels.graphs.periods(*matrix.arrays[:2], component, len(closed))
        reached = kernels.graphs.reach(*matrix.arrays[:2], *masks)
        near, starts = kernels.graphs.ball(*matrix.arrays[:2], 0, seed % 9, 1 + seed % 400)
        whole = np.split(near, starts[1:-1])[: -1 if len(near) > 1 + seed % 400 else None]
        ball = starts, *map(np.sort, whole)
        number = kernels.graphs.downstream_first(*matrix.arrays[:2])
        assert (number[matrix.indices] <= number[matrix.sources()]).all()
        assert len(set(zip(number, component, strict=True))) == len(closed) == number.max() + 1
        return component, closed, periods, depths[periods[component] > 1], reached, ball

    equal(*both(everything))


@pytest.mark.parametrize("degree", [1.3, 2, 6])
def test_searches_that_grow_wide(degree):
    rng, n = np.random.default_rng(0), 40_000
    size = int(degree * n)
    matrix = Sparse.from_entries(n, *rng.integers(n, size=(2, size)), np.ones(size)).tidied()
    equal(*both(lambda kernels: kernels.graphs.components(*matrix.arrays[:2], backward)))
    for share in 1e-4, 0.2:
        masks = rng.random((2, n)) < [[share], [0.1]]
        equal(*(k.graphs.reach(*matrix.arrays[:2], *masks) for k in (NATIVE, FALLBACK)))


@pytest.mark.parametrize("tail", [5, 3000])
def test_a_wide_search_with_a_way_back_that_sweeps_find_or_miss(tail):
    rng, core = np.random.default_rng(tail), 20_000
    names, line = rng.permutation(core + tail + 2), np.arange(core, core + tail)
    rows = np.concatenate([np.repeat(np.arange(core), 5), [0], line, [1, core + tail + 1]])
    columns = [rng.integers(core, size=5 * core), line, [0, core + tail, 2]]
    ends = names[rows], names[np.concatenate(columns)]
    matrix = Sparse.from_entries(len(names), *ends, np.ones(len(rows))).tidied()
    found = both(lambda kernels: kernels.graphs.components(*matrix.arrays[:2], backward))
    equal(*found)
    assert len(set(found[0][0][names[line]])) == 1


@given(seeds, st.booleans(), st.booleans())
def test_orderings_and_fronts(seed, wide, left):
    rng, matrix = graph(seed, ring=True)
    links, n = elimination.links_of(matrix), matrix.n
    exits, given_, held = rng.random(n) * 1e-3, rng.random(n), rng.random(n) < 0.1
    dense = matrix.dense() * (1 - np.eye(n))
    system = np.diag(dense.sum(axis=1) + exits) - dense
    expected = np.linalg.solve(system.T if left else system, given_)
    for ordering in NATIVE, FALLBACK:
        order, bounds = ordering.orderings.minimum_degree(*links[:2], held, np.inf, np.inf)
        assert sorted(order) == list(range(n))
        assert set(order[bounds[-1] :]) == set(np.flatnonzero(held))
        bounds = np.union1d(bounds, [n])
        borders = [
            k.orderings.borders(*links[:2], order, bounds, n * n) for k in (NATIVE, FALLBACK)
        ]
        equal(borders[0][::2], borders[1][::2])
        for kernels, fronts in zip((NATIVE, FALLBACK), borders, strict=True):
            factors = kernels.fronts.Factors(
                links, exits, (order, bounds, *fronts), wide, panels.eliminate_front
            )
            values, powers = factors.solve(given_, left)
            close(values * 2.0 ** (powers if wide else 0), expected, 1e-7)
            assert factors.roots == 0
            if not wide:
                close(factors.pivots[order[0]], system[order[0], order[0]])
            if not (wide or left):
                close(factors.solve_block(np.outer(given_, [1, 3])), np.outer(values, [1, 3]))


@given(seeds, st.integers(1, 40), st.sampled_from([0, 1e-300, 1e300, np.inf, np.nan]))
def test_faint_columns(seed, width, fault):
    rng = np.random.default_rng(seed)
    values, paces = rng.random((9, width)) + 0.1, 10.0 ** rng.integers(-20, 20, 9)
    spoilt = np.flatnonzero(rng.random(width) < 0.3)
    values[rng.integers(9, size=len(spoilt)), spoilt] = fault
    for found in both(lambda kernels: kernels.fronts.faint_columns(values, paces, 1e-285)):
        assert found == spoilt.tolist()


@given(seeds, st.booleans(), st.booleans())
def test_a_full_array_is_eliminated_like_its_rows(seed, wide, left):
    rng, matrix = graph(seed, ring=True)
    (links, plan), (exits, given_) = elimination.dense_layout(matrix), rng.random((2, matrix.n))

    def solved(kernels, links):
        factors = kernels.fronts.Factors(links, exits, plan, wide, panels.eliminate_front)
        values, powers = factors.solve(given_, left)
        return values * 2.0 ** (powers if wide else 0)

    for ours in both(lambda kernels: solved(kernels, matrix.dense())):
        close(ours, solved(NATIVE, links))


@given(seeds, st.booleans(), st.booleans(), st.sampled_from([1, 12, 33]))
def test_thinning(seed, ring, left, steepness):
    rng, matrix = graph(seed, ring)
    n, matrix = matrix.n, matrix.with_data(matrix.data**steepness)
    exits, given_ = rng.random((2, n)) ** steepness * (rng.random((2, n)) < 0.3)
    exits[[0] if ring else exits == 0] = 1e-9**steepness

    def eliminated(rates, exits, given_):
        factors = elimination.factors_of(elimination.dense_layout(rates), exits, wide=True)
        total = Scaled(np.zeros(rates.n))
        for k, (value, power) in enumerate(zip(*given_.split(), strict=True)):
            part = Scaled(*factors.solve(value * np.eye(1, rates.n, k)[0], left))
            total = total.plus(part.shifted(power))
        return total

    def solved(kernels):
        thin = Thinned(n, kernels.thinning.Thinning(matrix.arrays, exits))
        return thin.solve(given_, left, lambda part: eliminated(thin.rates, thin.exits, part))

    mantissas, powers = eliminated(matrix, exits, Scaled(given_)).split()
    for ours in both(solved):
        close(ours.floats(powers), mantissas)


@given(seeds, st.booleans())
def test_balances(seed, symmetric):
    rng, matrix = graph(seed, ring=True)
    n = matrix.n
    if symmetric:
        matrix = stored((matrix.dense() + matrix.dense().T) * rng.random((n, 1)))
    into, needs, start = matrix.transposed(), rng.random(n) / 100, rng.random(n)

    def exact_parts(kernels):
        found = kernels.balances.potential(*matrix.arrays)
        balanced = found is not None and kernels.balances.is_balanced(
            *matrix.arrays, *found[:2], 1e-12
        )
        assert balanced or not symmetric
        links = kernels.balances.pair(matrix.arrays, into.arrays)
        return balanced, found if balanced else (), links, kernels.balances.match(*links[:3], needs)

    ours, theirs = both(exact_parts)
    equal(ours, theirs)
    group, count = ours[-1]
    ranks, twin = both(lambda kernels: kernels.balances.downstream(*into.arrays, group, count))
    assert ranks.tolist() == twin.tolist()
    assert sorted(ranks) == list(range(count))

    def cycle(kernels):
        mass = start.copy()
        for holding in 0, 0.2:
            kernels.balances.relax(*into.arrays, matrix.survey().sums, mass, holding)
        indptr, origins, sums, slots = kernels.balances.contract(
            *into.arrays, group, np.argsort(group), count
        )
        flows, leaving = kernels.balances.coarsen(
            into.indices, into.data, mass, slots, origins, count
        )
        tables = [Sparse(indptr, origins, data + 0.0).dense().ravel() for data in (flows, sums)]
        return np.concatenate([mass, leaving, *tables])

    close(*both(cycle))


@given(seeds, st.sampled_from([3, 2000]), st.integers(1, 4))
def test_counts(seed, n, lag):
    rng = np.random.default_rng(seed)
    codes, ends = rng.integers(n, size=500), np.append(np.sort(rng.integers(500, size=30)), 500)
    data = Sequences(States(range(n)), codes - 7, ends, -7)

    def everything(kernels):
        with mc.options(backend=kernels.name):
            few = data._replace(states=States(range(3)), codes=codes % 3 - 7)
            return (
                pair_counts(data, lag).arrays,
                window_counts(few, 1 + lag % 5),
                [kernels.lists.number(codes.tolist(), {2: 0}, grow) for grow in (False, True)],
            )

    equal(*both(everything))


@given(seeds, st.sampled_from(["i8", "S3", "S8", "S13", "U2", "U7"]), st.sampled_from([3, 10**6]))
def test_distinct_items(seed, dtype, kinds):
    rng = np.random.default_rng(seed)
    values = rng.integers(kinds, size=rng.integers(6000)).astype(dtype)
    ours, theirs = both(lambda kernels: kernels.keys.distinct(values))
    equal(ours, theirs)
    assert ours[0].tolist() == list(dict.fromkeys(values.tolist()))
    assert ours[0][ours[1]].tolist() == values.tolist()


@given(seeds, st.integers(0, 40), st.integers(0, 70))
def test_picking_labels(seed, height, width):
    labels = np.fromiter([object(), (1, 2), "a"], object)
    places = np.random.default_rng(seed).integers(3, size=(height, 2 * width))[:, ::2]
    expected = [[labels[place] for place in row] for row in places]
    held = sys.getrefcount(labels[0])
    for kernels in NATIVE, FALLBACK:
        out = np.full((height, width + 1), labels[0], object)
        kernels.lists.pick(labels, places, out[:, 1:])
        assert out[:, 1:].tolist() == expected
        del out
        assert sys.getrefcount(labels[0]) == held


@pytest.mark.parametrize("kinds", [300, 9000, 40_000])
@pytest.mark.parametrize("growing", [False, True])
def test_numbering_of_many_labels(kinds, growing):
    forms = [int, float, str, lambda k: (k, "é"), lambda k: np.str_(k), lambda k: -1 - k % 2]
    picks = np.random.default_rng(kinds).integers([kinds // 4, 6], size=(60_001, 2)).tolist()
    items = [forms[form](k) for k, form in picks]

    def numbered(kernels):
        numbers = {str(k): k for k in range(270)}
        return kernels.lists.number(items, numbers, growing).tolist(), list(numbers.items())

    ours, theirs = both(numbered)
    assert ours == theirs


@given(seeds, st.integers(1, 4), st.sampled_from(["kneser-ney", "add-k", "none"]))
def test_ngrams(seed, n, smoothing):
    corpus = np.random.default_rng(seed).zipf(1.5, (2, 30, 9))
    model = mc.sequence.NGram.fit(corpus[0], n, smoothing=smoothing)

    def everything(kernels):
        with mc.options(backend=kernels.name):
            scores = [model.perplexity(corpus[1]), model.log_prob(corpus[1, 0])]
            scores += [model.log_prob(corpus.ravel()), model.log_prob([1] * 400)]
            return [*scores, *model.next([1, 2]).probs], [model.generate(rng=k) for k in range(9)]

    ours, theirs = both(everything)
    close(ours[0], theirs[0])
    assert ours[1] == theirs[1]


@given(
    seeds, st.sampled_from([1, 70, 5000]), st.sampled_from([1, 9, 10**9]), st.sampled_from([0.7, 1])
)
def test_logits(seed, n, top_k, top_p):
    rng = np.random.default_rng(seed)
    z, u, rule = (
        rng.normal(0, 3, (5, n)).round(1),
        rng.random(5),
        (0.8, min(top_k, n), top_p, 0.001),
    )

    def everything(kernels):
        drawn, probs, levels = np.empty(5, np.int64), np.empty((5, n)), np.empty((2, 5))
        kernels.logits.sample(z, u, rule, drawn)
        kernels.logits.normalise(z, probs, False, levels)
        kernels.logits.truncate(z[0], weights := np.exp(z[0] - z[0].max()), rule)
        kernels.logits.pull_back(probs, z.astype(np.float32), top_p, slopes := np.empty((5, n)))
        return np.concatenate([drawn, probs.ravel(), levels.ravel(), weights, 1 + slopes.ravel()])

    close(*both(everything))


@given(seeds, st.sampled_from([0, 1, 5, 70, 3000]), st.sampled_from(["", "fall", "change"]))
def test_surveys_of_long_and_empty_rows(seed, longest, fault):
    rng = np.random.default_rng(seed)
    lengths = rng.integers(longest + 1, size=30_000 // (longest + 9))
    indptr = np.append(0, np.cumsum(lengths))
    indices = (np.arange(indptr[-1]) - np.repeat(indptr[:-1], lengths)).astype(np.int32)
    data = np.repeat(rng.random(len(lengths)), lengths)
    if spoilt := fault and indices.any():
        slot = rng.choice(np.flatnonzero(indices))
        (indices if fault == "fall" else data)[slot] = 0

    def survey(kernels):
        sums = np.empty(len(lengths) - 1)
        found = kernels.sums.survey(indptr, indices, data, whole := np.empty(len(lengths)))
        assert found[3:] == (not spoilt or fault != "fall", not spoilt or fault != "change")
        return found, whole, kernels.sums.survey(indptr[1:], indices[:0], data, sums), sums

    equal(*both(survey))


@given(seeds, st.sampled_from([1, 2]), st.booleans(), st.booleans())
def test_pulls(seed, lanes, scaled, based):
    rng, matrix = graph(seed)
    x, base = rng.random((2, lanes * matrix.n))
    first, order = rng.integers(matrix.n), np.arange(matrix.n, dtype=np.int32)
    rng.shuffle(order[first:])
    given = matrix.arrays, order if rng.integers(2) else None, x
    extras = rng.random(matrix.n) if scaled else None, base if based else None

    def pull(kernels):
        kernels.pulls.pull(*given, *extras, out := np.zeros(len(x)), first, matrix.n)
        return out

    close(*both(pull))


@given(seeds, st.integers(1, 70))
def test_pulled_shares(seed, width):
    rng, matrix = graph(seed)
    matrix = Sparse.sum([matrix, Sparse.diagonal(np.ones(matrix.n))])
    rows, first = rng.random((matrix.n, width)), rng.integers(matrix.n)

    def pull(kernels):
        kernels.pulls.pull_shares(matrix.arrays, rows, out := np.zeros(rows.shape), first, matrix.n)
        return out

    close(*both(pull))


@given(seeds)
def test_push(seed):
    rng, whole = graph(seed)
    is_source = rng.random(whole.n) < 0.5
    matrix = whole.with_data(whole.data * ~is_source[whole.indices]).tidied()
    scale, x = rng.random((2, whole.n))
    for kernels in NATIVE, FALLBACK:
        kernels.pulls.push(matrix.arrays, np.flatnonzero(is_source), scale, out := x.copy())
        close(out, x + (x * scale * is_source) @ matrix.dense())


@given(seeds)
def test_exact_pulls_are_within_their_bound_of_the_truth(seed):
    rng, matrix = graph(seed, most=20)
    x, n = rng.normal(size=matrix.n), matrix.n
    diagonal = rng.normal(size=(2, n)) * [[1], [1e-17]]
    base = -(matrix.dense() @ x + diagonal[0] * x)
    exactly = np.vectorize(Fraction, [object])
    truth = exactly(matrix.dense()) @ exactly(x) + exactly(diagonal).sum(0) * exactly(x)
    for kernels in NATIVE, FALLBACK:
        kernels.pulls.pull_exactly(matrix.arrays, x, diagonal, base, out := np.empty((3, n)), 0, n)
        errors = abs(exactly(out[:2]).sum(0) - truth - exactly(base))
        assert (errors <= (matrix.lengths() + 2) * 2.0**-76 * out[2]).all()
        close(out[2], matrix.dense() @ abs(x) + abs(diagonal[0] * x) + abs(base), 1e-6)


@given(seeds, st.sampled_from([1, 33, 5000]), st.integers(1, 32))
def test_vectors(seed, n, count):
    rng = np.random.default_rng(seed)
    table, weights, first = rng.random((count, n)), rng.random(count).tolist(), rng.integers(n)

    def everything(kernels):
        vectors = list(table.copy())
        products = kernels.vectors.inner(vectors, vectors[-1], first, n)
        products = [*products, *kernels.vectors.farthest(table, table[0] / 2)]
        terms = np.zeros(n)
        for out in None, terms:
            products += kernels.vectors.moments(table[0], table[-1], -2, 0.5, out, first, n)
        kernels.vectors.combine(weights, vectors, vectors[0], first, n)
        return np.concatenate([products, terms, vectors[0]])

    close(*both(everything))


@given(seeds, st.sampled_from(["i1", "i2", "i4", "i8"]))
def test_codes(seed, dtype):
    rng = np.random.default_rng(seed)
    codes, table = rng.integers(-100, 100, 150, dtype), rng.permutation(200).astype(np.int32)

    def everything(kernels):
        counts, marks = np.ones(200, np.int64), np.zeros(200, bool)
        out, ranks, starts = *np.empty((2, 150), np.int32), np.empty(150, np.int64)
        kernels.counts.tally(codes, -100, counts)
        kernels.counts.mark(codes, -100, marks)
        kernels.counts.recode(codes, -100, table, out)
        runs = kernels.counts.rank_runs(np.sort(codes).astype(int), codes.argsort(), ranks, starts)
        return counts, marks, out, ranks, starts[:runs]

    equal(*both(everything))


@pytest.mark.parametrize(
    "rows",
    [[[1, 0.5], [2**70, -np.inf]], [[1.0], [True]], [[1.0], ["1"]], [[1.0], []], [[1.0], (1.0,)]],
)
def test_lists_of_floats(rows):
    ours, theirs = both(lambda kernels: kernels.lists.floats(rows))
    assert (ours is None) == (len(rows[0]) == 1)
    equal(ours, theirs)


@pytest.mark.parametrize("odd", [-(2**63), 2**63 - 1, 2**63, True, 1.0, None, np.int64(1)])
def test_lists_of_integers(odd):
    for found in both(lambda kernels: kernels.lists.integers([3, -1, odd])):
        fits = type(odd) is int and odd < 2**63
        assert found.tolist() == [3, -1, odd] if fits else found is None


@given(seeds, st.booleans(), st.sampled_from([1, 64]))
def test_cascades(monkeypatch, seed, left, tiny):
    monkeypatch.setattr(cascade, "TINY", tiny)
    rng, matrix = graph(seed)
    rates = matrix.among(np.arange(n := matrix.n))[0]
    exits, given_ = 10 ** rng.uniform(-200, 0, n), rng.random(n) * (rng.random(n) < 0.5)
    whole = elimination.Elimination(rates, exits, elimination.dense_layout(rates))
    for kernels in NATIVE, FALLBACK:
        with mc.options(backend=kernels.name):
            found = Cascade(rates, exits, left, 4e-10, Transient).solve(given_)[0]
        close(found.floats(), whole.solve(given_, left).floats())


@pytest.mark.parametrize("n", [10, 60])  # within the range of an 80-bit float, and past it
@pytest.mark.parametrize("size", [1, 2, 5])
def test_numbers_far_past_float64(monkeypatch, n, size):
    monkeypatch.setattr(cascade, "TINY", 2)
    weights = np.kron(np.eye(n), 1 - np.eye(size)) + 1e-100 * np.eye(n * size, k=-size)
    rates, exits, given_ = stored(weights), np.ones(n * size), np.eye(1, n * size)[0]
    logs = []
    for kernels in NATIVE, FALLBACK:
        with mc.options(backend=kernels.name):
            whole = elimination.Elimination(rates, exits, elimination.dense_layout(rates))
            parts = Cascade(rates, exits, False, 4e-10, Transient)
            for found in whole.solve(given_, False), parts.solve(given_)[0]:
                logs.append(np.log2(found.split()[0]) + found.split()[1])
    close(logs[1:], logs[:-1], 0, 1e-10)
    share = (1 + (size - 1) * (size + 1.0) ** -n) / size
    close(logs[0][-size], (n - 1) * np.log2(1e-100) + np.log2(share), 0, 1e-10)


@given(seeds, st.sampled_from([0, 1, 30]))
def test_potential_on_wide_layers(seed, one_way):
    rng, n = np.random.default_rng(seed), 600
    rows, columns = rng.integers(n, size=(2, 3 * n))
    rows, columns = np.append(rows, columns[one_way:]), np.append(columns, rows[one_way:])
    matrix = Sparse.from_entries(n, rows, columns, 10 ** rng.uniform(-200, 0, len(rows))).tidied()
    equal(*both(lambda kernels: kernels.balances.potential(*matrix.arrays)))

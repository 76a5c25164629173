"""Interrupts, forks, threads, odd arrays and requests past memory."""

import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest
import scipy.sparse as sp
from support import hard_chains, invented_chains
from support.checks import chain_of, once, random_matrix

import markovcore as mc
from markovcore._algorithms import pagerank
from markovcore._algorithms.solver import elimination

SMALL = mc.Chain(random_matrix(5))


def wide_elimination():
    rates = mc.Chain(random_matrix(3000))._matrix
    return lambda: elimination.factors_of(elimination.dense_layout(rates), np.zeros(3000), True)


def ordering():
    rates = chain_of(hard_chains.random_circulation(200_000, 3))._matrix
    rates._derived(elimination.links_of)
    return lambda: elimination.layout(rates, elimination.Budget(np.inf, 10**12, 1e9))


def stepped_pagerank(chain):
    with mock.patch.object(pagerank, "_visits", return_value=None):
        mc.pagerank(chain, 0.9999, restart=0)


def on(case, call):
    return lambda: (lambda chain: lambda: call(chain))(chain_of(case()))


ENDLESS = {
    "one walker": lambda: lambda: SMALL.occupancy(0, 10**13),
    "many walkers": lambda: lambda: SMALL.occupancy(0, 10**11, walkers=100),
    "skipping": lambda: (
        lambda: SMALL.simulate(0, 9, walkers=range(10**12, 10**12 + 1), rng=np.random.MT19937(0))
    ),
    "ising": lambda: lambda: mc.mcmc.Ising.lattice((9, 9)).sample(0.4, 10**12, every=10**11),
    "steps": on(lambda: hard_chains.path(200_000), lambda chain: chain.step(0, 10**7)),
    "squaring": on(lambda: hard_chains.path(3000), lambda chain: chain.mixing_time()),
    "pagerank": on(lambda: hard_chains.cycle(200_000), stepped_pagerank),
    "aggregation": on(
        lambda: invented_chains.uneven_flows(150_000, 12), lambda c: c.hitting_time(0)
    ),
    "wide elimination": wide_elimination,
    "ordering": ordering,
}


@once
@pytest.mark.skipif(sys.platform == "win32", reason="needs pthread_kill")
@pytest.mark.parametrize("name", ENDLESS)
def test_ctrl_c_stops_the_call_and_its_threads(name):
    call, sent = ENDLESS[name](), []

    def interrupt():
        sent.append(time.process_time())
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    timer = threading.Timer(0.3, interrupt)
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with mc.options(threads=2), pytest.raises(KeyboardInterrupt):
            timer.start()
            call()
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, earlier)
    time.sleep(0.7)
    # Processor time does not depend on the machine's load, and counts workers that run on.
    assert time.process_time() - sent[0] < 0.5 + 0.15 * os.cpu_count() * (name == "squaring")


def work(chain):
    with mc.options(threads=2):
        paths = chain.simulate(0, 400, walkers=500, rng=0)
        return paths.sum(), chain.stationary()[1], chain.step(0, 3)[1], mc.fit(paths).counts[0, 1]


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_fork_after_use():
    expected = work(SMALL)
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map_async(work, [SMALL] * 2).get(60) == [expected] * 2


def test_many_threads_on_one_object(backend):
    def task(chain):
        with mc.options(backend=backend):
            return work(chain)

    matrix = random_matrix(300, 0.02)
    chain, expected = mc.Chain(matrix), work(mc.Chain(matrix))
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(task, [chain] * 8)) == [expected] * 8
    assert work(pickle.loads(pickle.dumps(chain))) == expected


def test_threads_that_share_a_generator_get_different_draws():
    d, rng = mc.Distribution.uniform(10**5), np.random.default_rng(0)
    with ThreadPoolExecutor(8) as pool:
        samples = list(pool.map(lambda _: d.sample(20_000, rng=rng), range(16)))
    assert sorted(map(sum, samples)) == sorted(map(sum, d.sample((16, 20_000), rng=0)))


def odd(array, form, folder):
    if form == "big-endian":
        return array.astype(array.dtype.newbyteorder(">"))
    if form == "strided":
        return np.repeat(array[::-1], 2, axis=-1)[::-1][..., ::2]
    if form == "unaligned":
        return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)
    np.save(path := folder / f"{len(list(folder.iterdir()))}.npy", array)
    return np.load(path, mmap_mode="r")


@pytest.mark.parametrize("form", ["big-endian", "strided", "unaligned", "mapped and read-only"])
def test_odd_arrays(form, tmp_path):
    matrix, path = random_matrix(6, 0.5), SMALL.simulate(0, 3000, rng=0)

    def answers(wrap):
        sparse = sp.csr_array(matrix)
        sparse.data, sparse.indices, sparse.indptr = map(
            wrap, (sparse.data, sparse.indices, sparse.indptr)
        )
        d, chain = mc.Distribution(wrap(matrix[0]), wrap(np.arange(6))), mc.Chain(wrap(matrix))
        return [
            mc.Chain(sparse).stationary().probs,
            mc.pagerank(sparse, restart=wrap(matrix[0])).probs,
            mc.pagerank(mc.Edges(wrap(path[1:]), wrap(path[:-1]), wrap(path[1:] + 0.5))).probs,
            chain.simulate(wrap(path[:9]), 5, each=True, rng=0),
            chain.log_prob(wrap(path)),
            chain.hitting_time(wrap(path[:1])).to_pandas(),
            d.quantile(wrap(matrix[1] / 2)),
            mc.fit(wrap(path)).to_numpy(),
            mc.fit(
                wrap(path), groups=wrap(path[::-1].copy()), times=wrap(np.arange(3001))
            ).to_numpy(),
            mc.sequence.NGram.fit(wrap(path)).log_prob(wrap(path)),
            mc.logits.sample(wrap(matrix), rng=0),
            mc.logits.softmax(wrap(matrix.astype("f2"))),
            mc.Simplex(6).project(wrap(matrix)),
            mc.mcmc.ess(wrap(path)),
            mc.mcmc.Ising(wrap(matrix + matrix.T), wrap(matrix[0]))
            .sample(1, 5, warmup=0, rng=0)
            .spins,
        ]

    for ours, expected in zip(
        answers(lambda x: odd(x, form, tmp_path)), answers(np.array), strict=True
    ):
        np.testing.assert_array_equal(ours, expected)


@pytest.mark.parametrize(
    "call",
    [
        lambda: mc.Distribution.uniform(10**12),
        lambda: mc.Distribution.uniform(2).sample((10**7, 10**7)),
        lambda: mc.Simplex(10**6).sample(10**7),
        lambda: mc.Simplex(10**13).center,
        lambda: mc.Simplex(2).distance(np.full((10**6, 1, 2), 0.5), np.full((10**6, 2), 0.5)),
        lambda: mc.logits.softmax(np.broadcast_to(0.0, (10**7, 10**6))),
        lambda: mc.logits.sample(np.broadcast_to(0.0, (10**13, 2))),
        lambda: mc.Chain(np.broadcast_to(1e-6, (10**6, 10**6))),
        lambda: mc.Chain(sp.coo_array((10**12, 10**12))),
        lambda: SMALL.simulate(0, 10**7, walkers=10**7),
        lambda: SMALL.evolve(0, 10**13),
        lambda: SMALL.distance_to_stationarity(10**13),
        lambda: mc.Chain(sp.eye_array(10**5)).absorption(),
        lambda: mc.fit("abcdefghij" * 9, order=12, prior=1),
        lambda: mc.estimate.bootstrap(len, [[0, 0]] * 2, 10**13),
        lambda: mc.sequence.Autoregressive.fit([[0, 1]]).sample(10**13),
        lambda: mc.mcmc.Ising.lattice((10**5, 10**5)),
        lambda: mc.mcmc.Ising.lattice((99, 99)).sample(1, 10**10),
        lambda: mc.mcmc.metropolis(abs, 0, 10**13),
        lambda: mc.models.ar1(10**6, 0.5, 1),
        lambda: mc.models.riffle_shuffle(10**6),
    ],
)
def test_requests_past_memory_are_refused(call):
    with pytest.raises(mc.TooLargeError):
        call()


@once
@pytest.mark.parametrize(
    "call",
    [
        lambda: SMALL.simulate(0, 2000, walkers=1000),
        lambda: SMALL.stationary().sample(2 * 10**6),
        lambda: SMALL.evolve(0, 5000),
        lambda: mc.fit(iter(np.zeros((30, 10**5), int))),
        lambda: mc.mcmc.Ising.lattice((30, 30)).sample(0.3, 500),
        lambda: mc.mcmc.metropolis(lambda x: -x * x, 0, 500),
        lambda: mc.estimate.bootstrap(len, [[0, 0]] * 2, 20),
        lambda: mc.pagerank(random_matrix(500)),
        lambda: chain_of(hard_chains.dumbbell(20_000)).stationary(),
    ],
)
def test_long_calls_report_progress(call, capsys):
    reports = []
    with mc.options(progress=lambda *report: reports.append(report)):
        call()
    what, done, total = reports[-1]
    assert len(reports) > 1
    assert total in (done, None)
    assert not capsys.readouterr().err
    with mc.options(progress=True):
        call()
    assert what in capsys.readouterr().err


def test_slips_that_would_give_a_wrong_answer_are_refused():
    pd = pytest.importorskip("pandas")
    line = mc.models.birth_death([0.3] * 4, [0.3] * 4)
    totalled = pd.DataFrame([[9, 1, 10], [2, 8, 10]], ["a", "b"], ["a", "b", "Total"])
    for slip, message in (
        (lambda: mc.Distribution([0.1, 0.9], {"b": 1, "a": 0}), "key=positions.get"),
        (lambda: mc.logits.score_gradient([0, -np.inf], [0, 1], [1, 2]), r"samples\[1\] has prob"),
        (lambda: mc.Joint([0.5, 0.5], {"x": "ab"}).given([("x", "a")]), "Give a mapping"),
        (lambda: mc.mcmc.Ising([[0, 1], [1, 0]], [1e20, 0]).exact(1), "To pin a spin"),
        (lambda: mc.Joint([0.1, 0.9], {"x": {"b": 2, "a": 1}}), "variable 'x' maps labels"),
        (lambda: mc.Chain.from_weights(totalled, dead_ends="absorb"), "'Total' holds totals"),
        (lambda: line.hitting_time(np.eye(5)[4]), "mask of 0s and 1s"),
        (lambda: line.log_prob({1, 2}), "no order"),
        (lambda: mc.Chain.from_weights(mc.Edges({"a", "b"}, ["b", "a"])), "no order"),
        (lambda: mc.fit(list("abab"), groups={1, 2, 3, 4}), "no order"),
        (lambda: mc.mcmc.Ising([[0, 1e7, 0], [1e7, 0, 2], [0, 0, 0]]), "not symmetric"),
    ):
        with pytest.raises(mc.InputError, match=message):
            slip()
    assert mc.Distribution([0.1, 0.9], {"b": 0, "a": 1})["a"] == 0.9
    assert mc.Distribution.uniform({"b": 1, "a": 0})["a"] == 0.5


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mc.Chain.from_rule(0, {0: {0: 1}}), "Give a function"),
        (lambda: mc.Chain.from_rule(0, lambda s: {0: np.ones(2)}), "one number for each"),
        (lambda: mc.models.ar1(5, 0.5, 1e308), "float64's range"),
        (lambda: mc.Chain([[1]]).simulate(0, 5, walkers=10**20), "too many to count"),
        (lambda: mc.Distribution.uniform(3).distance([0.5, 0.5]), "other has 2 numbers"),
    ],
)
def test_slips_are_named(call, message):
    with pytest.raises(mc.MarkovError, match=message):
        call()

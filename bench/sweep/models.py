"""Rows for fitting, sequences, samplers, ready-made chains, files and pictures."""

import os
import tempfile
import warnings
from collections import Counter
from itertools import pairwise
from pathlib import Path

import learning
import numpy as np
import pandas as pd
import scipy.sparse as sp
from matplotlib.figure import Figure
from scipy import special, stats

import markovcore as mc
from markovcore import estimate, mcmc, models, sequence
from sweep.chains import DENSE, from_columns, rescaled
from sweep.data import DenseChains, Made, SparseChains
from sweep.table import rows_for

with warnings.catch_warnings(action="ignore"):
    import arviz
    import markovify
    import quantecon
    from arviz_stats.base import array_stats
    from deeptime.markov.msm import MaximumLikelihoodMSM

FOLDER = tempfile.TemporaryDirectory()
FILE = Path(FOLDER.name) / "file.npz"
SIZES = 40, 100_000, 1_000_000


def log(d):
    d.k = 2 if d.n < 100 else 30
    d.x = d.rng.integers(d.k, size=d.n)
    d.numbers, d.words = d.x.tolist(), [f"p{k}" for k in d.x]
    d.tuples, d.text = [(k, 0) for k in d.numbers], "".join(chr(65 + k) for k in d.x)
    d.short, d.arrays = d.x.reshape(-1, 4).tolist(), list(d.x.reshape(-1, 4))
    d.frame = pd.DataFrame(
        {"page": d.words, "user": d.rng.integers(d.n // 10, size=d.n), "time": d.f}
    )
    d.fractions = (np.floor(d.f * 4096) / 4096).tolist()
    d.letters, d.ids = np.array(d.words), d.rng.integers(2**62, size=d.k)[d.x]
    d.category = d.frame.page.astype("category")
    return mc.fit(d.x)


def counted(x):
    k = x.max() + 1
    return rescaled(
        np.bincount((x[..., :-1] * k + x[..., 1:]).ravel(), minlength=k * k).reshape(k, k)
    )


def from_log(frame):
    ordered = frame.sort_values(["user", "time"], kind="stable")
    codes, users = pd.factorize(ordered.page)[0], ordered.user.to_numpy()
    return np.bincount((codes[:-1] * 30 + codes[1:])[users[1:] == users[:-1]])


def triples(d):
    table = np.bincount((d.x[:-2] * d.k + d.x[1:-1]) * d.k + d.x[2:], minlength=d.k**3).reshape(
        [d.k] * 3
    )
    return special.rel_entr(
        table, table.sum(0) * table.sum(2, keepdims=True) / table.sum((0, 2))[:, None]
    ).sum()


add = rows_for(Made.by(log), SIZES)
add("fit: array", lambda d: mc.fit(d.x), lambda d: counted(d.x))
add("fit: booleans", lambda d: mc.fit(d.x > 3), lambda d: counted((d.x > 3).astype(int)))
add("fit: list of integers", lambda d: mc.fit(d.numbers), lambda d: counted(np.array(d.numbers)))
add("fit: list of strings", lambda d: mc.fit(d.words), lambda d: Counter(pairwise(d.words)))
add("fit: list of tuples", lambda d: mc.fit(d.tuples), lambda d: Counter(pairwise(d.tuples)))
add(
    "fit: list of many fractions",
    lambda d: mc.fit(d.fractions, dead_ends="absorb"),
    lambda d: Counter(pairwise(d.fractions)),
)
add("fit: a string", lambda d: mc.fit(d.text), lambda d: Counter(pairwise(d.text)))
add(
    "fit: array of text", lambda d: mc.fit(d.letters), lambda d: counted(pd.factorize(d.letters)[0])
)
add("fit: 64-bit ids", lambda d: mc.fit(d.ids), lambda d: counted(pd.factorize(d.ids)[0]))
add("fit: Series", lambda d: mc.fit(d.frame.page), lambda d: counted(pd.factorize(d.frame.page)[0]))
add(
    "fit: categorical",
    lambda d: mc.fit(d.category),
    lambda d: counted(d.category.cat.codes.to_numpy(int)),
)
add("fit: very many short lists", lambda d: mc.fit(d.short), lambda d: counted(np.array(d.short)))
add(
    "fit: very many short arrays", lambda d: mc.fit(d.arrays), lambda d: counted(np.array(d.arrays))
)
add(
    "fit: a stream",
    lambda d: mc.fit(iter(d.short)),
    lambda d: Counter(pair for s in d.short for pair in pairwise(s)),
)
add(
    "fit: event log",
    lambda d: mc.fit(d.frame.page, groups=d.frame.user, times=d.frame.time),
    lambda d: from_log(d.frame),
)
add("count: order 2", lambda d: estimate.count(d.x, order=2), triples)
add(
    "FittedChain.log_likelihood",
    lambda d: d.it.log_likelihood(d.x),
    lambda d: np.log(d.it.to_numpy()[d.x[:-1], d.x[1:]]).sum(),
)
add("order_test", lambda d: estimate.order_test(d.x), triples)
add(
    "compare_orders",
    lambda d: estimate.compare_orders(d.x, 2),
    lambda d: (triples(d), counted(d.x)),
)
add(
    "bootstrap",
    lambda d: estimate.bootstrap(len, d.x.reshape(-1, 20), 20, rng=0),
    lambda d: [
        counted(d.x.reshape(-1, 20)[d.rng.integers(d.n // 20, size=d.n // 20)]) for _ in range(20)
    ],
)


def counts(d):
    d.table = d.rng.poisson(50 * DenseChains.of(d.n).matrix * d.n) + 1.0
    d.fitted = mc.fit(found := estimate.Counts(d.table))
    return found


def clopper_pearson(table):
    rest = table.sum(1, keepdims=True) - table
    return stats.beta.ppf(0.025, table, rest + 1), stats.beta.ppf(0.975, table + 1, rest)


add = rows_for(Made.by(counts), (3, 100, 316))
add("Counts", lambda d: estimate.Counts(d.table), lambda d: sp.csr_array(d.table))
add(
    "Counts.to_numpy, Counts.to_scipy, Counts.to_pandas",
    lambda d: (d.it.to_numpy(), d.it.to_scipy(), d.it.to_pandas()),
    lambda d: (d.table.copy(), sp.csr_array(d.table), pd.DataFrame(d.table)),
)
add("Counts.to_networkx", lambda d: d.it.to_networkx())
add(
    "fit: reversible",
    lambda d: mc.fit(d.it, reversible=True),
    lambda d: MaximumLikelihoodMSM(maxerr=1e-12).fit_from_counts(d.table),
)
add("FittedChain.intervals", lambda d: d.fitted.intervals(), lambda d: clopper_pearson(d.table))


def shards(d):
    paths = [[f"page {k}" for k in path] for path in d.rng.integers(10 * d.n, size=(d.n, 300))]
    d.counters = [Counter(pairwise(path)) for path in paths]
    return [estimate.count(path) for path in paths]


def updated(counters):
    total = Counter()
    for counter in counters:
        total.update(counter)
    return from_columns(*np.array(list(total), object).T, np.array(list(total.values()), float))


rows_for(Made.by(shards), (2, 300, 3000), "a sum of very many")(
    "Counts", lambda d: sum(d.it).states, lambda d: updated(d.counters)
)


def text(d):
    d.corpus = learning.corpus(d.n)
    d.theirs = markovify.Chain(d.corpus, 2).compile()
    d.raw = sequence.NGram.fit(d.corpus, 2, smoothing="none")
    return sequence.NGram.fit(d.corpus)


add = rows_for(Made.by(text), (40, 30_000, 300_000))
add("NGram.fit", lambda d: sequence.NGram.fit(d.corpus), lambda d: markovify.Chain(d.corpus, 2))
add("NGram.next", lambda d: d.it.next(d.corpus[0][:2]))
add("NGram.log_prob", lambda d: d.it.log_prob(d.corpus[0]))
add("NGram.perplexity", lambda d: d.it.perplexity(d.corpus))
add(
    "NGram.generate",
    lambda d: [d.it.generate(rng=d.rng) for _ in range(100)],
    lambda d: [d.theirs.walk() for _ in range(100)],
)
add("NGram.generate: top-p", lambda d: d.it.generate(top_p=0.9, rng=1))
add(
    "NGram.to_chain",
    lambda d: d.raw.to_chain(),
    lambda d: from_columns(
        *np.array([p for s in d.corpus for p in pairwise(["<", *s, ">"])], object).T,
        np.ones(d.n + len(d.corpus)),
    ),
)
add("NGram.to_arpa", lambda d: d.it.to_arpa(FILE))

add = rows_for(Made.by(lambda d: None), (4, 5000, 50_000))
add(
    "generate",
    lambda d: sequence.generate(lambda tokens: d.f, [0], 20, rng=d.rng),
    lambda d: [d.rng.choice(d.n, p=special.softmax(d.f)) for _ in range(20)],
)
rows_for(Made.by(lambda d: np.arange(5.0)), (4, 5000, 50_000), "very many tokens")(
    "generate",
    lambda d: sequence.generate(lambda tokens: d.it, [0], d.n, window=8, rng=d.rng),
    lambda d: [d.rng.choice(5, p=special.softmax(d.it)) for _ in range(d.n)],
)


def images(d):
    d.rows = d.rng.integers(2, size=(d.n, 100))
    d.tables = pixel_tables(d.rows) + 1.0
    d.small = sequence.Autoregressive.fit(d.rows[:, : d.n.bit_length()])
    return sequence.Autoregressive.fit(d.rows, prior=1)


def pixel_tables(rows):
    return np.array([np.bincount(2 * a + b, minlength=4) for a, b in pairwise(rows.T)])


def pixels(d):
    rows = np.zeros((100, d.n), int)
    for t, table in enumerate(d.tables):
        rows[t + 1] = d.rng.random(d.n) < (table[1::2] / (table[::2] + table[1::2]))[rows[t]]
    return rows.T.copy()


add = rows_for(Made.by(images), (4, 3000, 30_000))
add(
    "Autoregressive.fit",
    lambda d: sequence.Autoregressive.fit(d.rows),
    lambda d: pixel_tables(d.rows),
)
add(
    "Autoregressive.log_prob",
    lambda d: d.it.log_prob(d.rows),
    lambda d: np.log(d.tables)[np.arange(99), 2 * d.rows[:, :-1] + d.rows[:, 1:]].sum(1),
)
add("Autoregressive.sample", lambda d: d.it.sample(d.n, rng=d.rng), pixels)
add("Autoregressive.to_joint", lambda d: d.small.to_joint())


def alignment(d):
    d.rows = d.rng.integers(4, size=(10, d.n))


def pair_counts(d):
    cells = 4 * d.rows[:, :-1] + d.rows[:, 1:] + 16 * np.arange(d.n - 1)
    counts = np.bincount(cells.ravel(), minlength=16 * (d.n - 1)).reshape(-1, 4)
    return counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)


rows_for(Made.by(alignment), (4, 10_000, 100_000), "a few long rows")(
    "Autoregressive.fit", lambda d: sequence.Autoregressive.fit(d.rows), pair_counts
)

add = rows_for(Made.by(lambda d: d.f.reshape(4, -1)), (400, 100_000, 1_000_000))
for ours, theirs in (
    (mcmc.ess, arviz.ess),
    (mcmc.rhat, arviz.rhat),
    (mcmc.mcse, arviz.mcse),
    (mcmc.autocorrelation, array_stats.autocorr),
):
    add(ours.__name__, lambda d, call=ours: call(d.it), lambda d, call=theirs: call(d.it))


def density(x):
    return -0.5 * (x @ x)


def random_walk(d):
    x, level, out = np.zeros(3), 0.0, np.empty((2 * d.n, 3))
    for t in range(2 * d.n):
        offer = x + d.rng.normal(size=3)
        if np.log(d.rng.random()) < (new := density(offer)) - level:
            x, level = offer, new
        out[t] = x


def hastings(d):
    coo = d.coo
    ratio = (
        np.asarray(d.matrix[coo.col, coo.row]).ravel()
        / coo.data
        * np.exp(d.f[coo.row] - d.f[coo.col])
    )
    moves = sp.csr_matrix((coo.data * np.minimum(ratio, 1), (coo.row, coo.col)))
    return moves + sp.diags(1 - moves @ np.ones(d.n))


add = rows_for(Made.by(lambda d: None), (10, 1000, 10_000))
add(
    "metropolis",
    lambda d: mcmc.metropolis(density, np.zeros(3), d.n, chains=1, warmup=d.n, rng=0),
    random_walk,
)

add = rows_for(SparseChains.of, (4, 20_000, 200_000))
add("metropolis_chain", lambda d: mcmc.metropolis_chain(d.f, d.matrix), hastings)
add(
    "birth_death",
    lambda d: models.birth_death(d.f / 2, d.f / 2),
    lambda d: rescaled(sp.diags([d.f / 2, 1 - np.convolve(d.f, [0.5, 0.5]), d.f / 2], [-1, 0, 1])),
)
add("two_state", lambda d: models.two_state(0.4, 0.5))


def full_hastings(d):
    moves = np.minimum(d.matrix, d.matrix.T * np.exp(d.f[:, None] - d.f))
    return moves + np.diag(1 - moves.sum(axis=1))


rows_for(DenseChains.of, DENSE, "dense")(
    "metropolis_chain", lambda d: mcmc.metropolis_chain(d.f, d.matrix), full_hastings
)


def saved(d):
    chain, d.matrix = SparseChains.of(d.n).it, SparseChains.of(d.n).matrix
    d.ours, d.theirs = (FILE.with_stem(f"{name}{d.n}") for name in ("ours", "theirs"))
    mc.save(chain, d.ours)
    sp.save_npz(d.theirs, d.matrix, False)
    return chain


def replaced(d):
    """As `save` does, so that a crash leaves the old file or the new one whole."""
    with open(FILE, "wb") as file:
        sp.save_npz(file, d.matrix, False)
        file.flush()
        os.fsync(file.fileno())
    os.replace(FILE, d.theirs)


add = rows_for(Made.by(saved), (4, 20_000, 200_000))
add("save", lambda d: mc.save(d.it, d.ours), lambda d: sp.save_npz(d.theirs, d.matrix, False))
add("save: where plain code waits for the disk too", lambda d: mc.save(d.it, d.ours), replaced)
add("load", lambda d: mc.load(d.ours), lambda d: rescaled(sp.load_npz(d.theirs)))


def magnet(d):
    d.couplings = sp.csr_array(sp.diags([d.f[1:], d.f[1:]], [-1, 1]))
    d.spins = d.rng.choice(np.int8([-1, 1]), (50, d.n))
    d.small = mcmc.Ising.lattice(d.n.bit_length())
    d.tiny = mcmc.Ising.lattice((2, 2))
    return mcmc.Ising(d.couplings)


add = rows_for(Made.by(magnet), (4, 10_000, 100_000))
add(
    "Ising",
    lambda d: mcmc.Ising(d.couplings),
    lambda d: (d.couplings.copy(), abs(d.couplings - d.couplings.T).max()),
)
add("Ising.lattice", lambda d: mcmc.Ising.lattice((d.n // 2, 2)))
add(
    "Ising.energy",
    lambda d: d.it.energy(d.spins),
    lambda d: -((d.spins @ d.couplings) * d.spins).sum(1) / 2,
)
add("Ising.sample", lambda d: d.it.sample(0.5, 20, warmup=0, rng=d.rng))
add(
    "Ising.sample: very many short chains",
    lambda d: d.tiny.sample(0.5, 2, chains=d.n, warmup=0, rng=d.rng),
)
add("Ising.exact", lambda d: d.small.exact(0.5))

add = rows_for(Made.by(lambda d: None), (4, 52, 165))
add("riffle_shuffle", lambda d: models.riffle_shuffle(d.n))
add(
    "ar1",
    lambda d: models.ar1(d.n, 0.9, 1),
    lambda d: warnings.simplefilter("ignore") or quantecon.markov.rouwenhorst(d.n, 0.9, 1),
)

add = rows_for(SparseChains.of, (4, 3000, 30_000))
add("matrix", lambda d: mc.plot.matrix(d.it, ax=Figure().subplots()))
add("convergence", lambda d: mc.plot.convergence(d.it, start=0, ax=Figure().subplots()))
add("distribution", lambda d: mc.plot.distribution(d.p, ax=Figure().subplots()))
add("trace", lambda d: mc.plot.trace(d.f, ax=Figure().subplots()))
add("simplex", lambda d: mc.plot.simplex(mc.Simplex(3).sample(d.n), ax=Figure().subplots()))
rows_for(DenseChains.of, (2, 5, 16))("graph", lambda d: mc.plot.graph(d.it, ax=Figure().subplots()))

import enum
import json
import os
import pickle
import sys
from datetime import date, datetime, timedelta
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.checks import close, once

import markovcore as mc
from markovcore.sequence import END, Autoregressive, NGram
from markovcore.storage._kinds import KINDS

VERSION_1 = Path(__file__).parent / "files" / "version_1"

# How each kind's file was made, and some of what it must give.
MODELS = {
    "Distribution": (
        lambda: mc.Distribution([0.1, 0.2, 0.7], ["a", (1, 2), 0.5]),
        lambda d: [dict(d), d.sample(9, rng=0)],
    ),
    "Simplex": (lambda: mc.Simplex(7), lambda s: [s.n]),
    "Joint": (
        lambda: mc.Joint([[0.1, 0.2], [0.3, 0.4]], {"x": "ab", "y": [5, 3]}),
        lambda j: [dict(j.variables), j.table],
    ),
    "Chain": (
        lambda: mc.Chain([[0.9, 0.1], [1, 0]], "ab"),
        lambda c: [c.states, c.to_numpy(), c.simulate("a", 9, rng=0)],
    ),
    "Counts": (
        lambda: mc.estimate.count("abaab", order=2, lag=2, end="z"),
        lambda k: [k.states, k + k],
    ),
    "FittedChain": (
        lambda: mc.fit([list("abaab"), list("bac")], dead_ends="drop"),
        lambda f: [
            f.to_numpy(),
            f.counts,
            f.dropped,
            dict(f.initial),
            np.asarray(f.intervals().upper),
        ],
    ),
    "NGram": (
        lambda: NGram.fit([list("abcab"), list("bba")]),
        lambda m: [
            m.n,
            dict(m.next("ab")),
            m.log_prob("abz"),
            m.generate(rng=0),
            m.to_chain().to_numpy(),
        ],
    ),
    "Autoregressive": (
        lambda: Autoregressive.fit(np.eye(4, dtype=int).reshape(4, 2, 2), None, prior=0.5),
        lambda a: [a.n_parameters, a.sample(9, rng=0), a.to_joint().table],
    ),
    "Ising": (
        lambda: mc.mcmc.Ising.lattice((2, 3), -0.5, 0.25),
        lambda m: [m.energy(np.ones((2, 3))), m.sample(1, 5, warmup=0, rng=0).spins],
    ),
    "Enumeration": (
        lambda: mc.mcmc.Ising([[0, 1], [1, 0]], 0.5).exact(0),
        lambda e: [dict(e), round(e.log_z, 12), e.energy],
    ),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model"


@pytest.mark.parametrize("kind", KINDS)
def test_files_and_pickles_keep_the_model(kind, path):
    make, facts = MODELS[kind]
    expected = facts(model := make())
    mc.save(model, path)
    for copy in (
        mc.load(path, type(model)),
        mc.load(VERSION_1 / f"{kind}.npz"),
        pickle.loads(pickle.dumps(model)),
    ):
        assert type(copy) is type(model)
        np.testing.assert_equal(facts(copy), expected)
        assert len(repr(copy)) < 1000


def test_empty_counts(path):
    mc.save(mc.estimate.count([]), path)
    assert mc.load(path) == mc.estimate.count([])


def test_labels_keep_their_value_and_type(path):
    labels = [
        *(
            None,
            True,
            2,
            2**80,
            -0.0,
            0.1,
            np.inf,
            "2",
            "",
            "a\0",
            "\ud800é",
            b"2",
            END,
            Fraction(1, 3),
        ),
        *(
            (),
            (1, ("a", 2.0)),
            frozenset([1]),
            date(2020, 1, 2),
            datetime(2020, 1, 2, 3),
            np.datetime64(7, "ns"),
        ),
    ]
    for states in labels, np.arange(3000)[::-1], range(5, 9):
        mc.save(
            d := mc.Distribution.from_weights(np.random.default_rng(0).random(len(states)), states),
            path,
        )
        assert repr(list(mc.load(path).items())) == repr(list(d.items()))


def test_a_refusal_or_a_failure_leaves_the_old_file(path, monkeypatch):
    mc.save(mc.Simplex(2), path)
    colour = enum.IntEnum("Colour", "RED").RED
    with pytest.raises(mc.InputError, match=r"Colour\.RED"):
        mc.save(mc.Distribution([1], [(0, colour)]), path)
    with pytest.raises(mc.InputError, match="a list cannot be saved"):
        mc.save([1], path)
    monkeypatch.setattr(os, "fsync", lambda descriptor: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        mc.save(mc.Simplex(3), path)
    assert (mc.load(path), list(path.parent.iterdir())) == (mc.Simplex(2), [path])


def rewritten(kind, path, /, **changes):
    with np.load(VERSION_1 / f"{kind}.npz") as members, path.open("wb") as file:
        np.savez(
            file, **{name: v for name, v in (dict(members) | changes).items() if v is not None}
        )
    return path


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format_version": 2}, "version 2.*Upgrade"),
        ({"format_version": None}, "not written by markovcore"),
        ({"kind": "Spaceship"}, "Spaceship"),
        ({"matrix_data": np.array([0.9, 0.2, 1])}, r"row 'a' sums to 1\.1"),
        ({"matrix_indices": np.array([0, 2, 0], "i4")}, "index 2"),
        ({"matrix_data": np.array([print, 0, 0], object)}, "damaged"),
        ({"header": np.frombuffer(json.dumps({"states": ["a", "a"]}).encode(), "u1")}, "'a' twice"),
    ],
)
def test_what_is_loaded_is_checked(changes, message, path):
    with pytest.raises(mc.InputError, match=message):
        mc.load(rewritten("Chain", path, **changes))


def test_other_files(path):
    whole = (VERSION_1 / "Chain.npz").read_bytes()
    flipped = whole.replace(np.float64(0.9).tobytes(), np.float64(0.9 + 1e-9).tobytes())
    for content in b"", b"a,b\n", whole[:-9], flipped, pickle.dumps(1):
        path.write_bytes(content)
        with pytest.raises(mc.InputError, match="model is damaged"):
            mc.load(path)
    with pytest.raises(mc.InputError, match="holds a Chain"):
        mc.load(VERSION_1 / "Chain.npz", mc.Joint)
    close(
        mc.load(rewritten("Chain", path, matrix_data=np.array([0.9, 0.1, 1], ">f8")))["a", "b"], 0.1
    )


@once
@pytest.mark.parametrize("kind", ["NGram", "FittedChain", "Ising", "Autoregressive"])
def test_any_changed_index_is_refused_or_harmless(kind, path):
    refused = 0
    with np.load(VERSION_1 / f"{kind}.npz") as members:
        arrays = {
            name: array for name, array in members.items() if array.dtype.kind == "i" and array.ndim
        }
    for name, array in arrays.items():
        for place in range(array.size):
            for value in -1, array.flat[place] + 1, 10**6:
                changed = array.copy()
                changed.flat[place] = value
                try:
                    MODELS[kind][1](mc.load(rewritten(kind, path, **{name: changed})))
                except mc.InputError:
                    refused += 1
    assert refused > sum(array.size for array in arrays.values())


@pytest.mark.parametrize(
    "labels",
    [
        pd.cut([0.1, 0.5, 2.0], 3).categories,
        pd.interval_range(pd.Timestamp("2020"), periods=2, closed="left"),
        pd.DatetimeIndex(["2020-01-01", "2020-01-01 00:00:00.000000001"]),
        pd.date_range("2020", periods=2, unit="s"),
        pd.to_timedelta(["-1D", "90s"]),
        pd.period_range("2020", periods=2, freq="Q-NOV"),
        pd.period_range("2020", periods=2, freq="2W"),
        [timedelta(-3, 5, 7), np.timedelta64(90, "s"), np.timedelta64(3, "10ms")],
    ],
)
def test_bins_and_times_come_back_as_they_were(labels, path):
    mc.save(d := mc.Distribution.uniform(labels), path)
    assert repr(list(mc.load(path))) == repr(list(d))
    close([mc.load(path)[label] for label in labels], d)


def test_a_missing_pandas_is_not_taken_for_damage(path, monkeypatch):
    mc.save(mc.Distribution([1], [pd.Interval(0, 1)]), path)
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(ImportError, match="pip install pandas"):
        mc.load(path)

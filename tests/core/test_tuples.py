"""States whose tuples are made on demand behave as the states of all those tuples."""

import pickle
from itertools import product

import numpy as np
import pytest

import markovcore as mc
from markovcore._core.states import States
from markovcore._core.tuples import Combinations


@pytest.mark.parametrize("parts", [[], ["ab"], ["ab", range(40), [(0, 1), None, 2.5]]])
def test_it_agrees_with_its_tuples(parts):
    def made():
        return Combinations(map(States.of, parts))

    tuples = list(product(*parts))
    assert made() == tuples
    assert States.of(tuples) == made() == pickle.loads(pickle.dumps(made()))
    assert [made()[k] for k in range(-len(tuples), len(tuples))] == 2 * tuples
    assert list(map(made().index, tuples)) == made().positions(tuples).tolist()
    assert [made().index(label) for label in tuples] == list(range(len(tuples)))
    assert made().array.tolist() == tuples
    for part in slice(3), slice(None, None, -2), slice(5, 5):
        assert made()[part] == tuples[part]
    assert made().take(np.array([0])) == tuples[:1]
    for stranger in "a", ("c",), ("a", 0), ("a", 40, None), ("a", [], None), ["a"]:
        assert stranger not in made()
    with pytest.raises(IndexError):
        made()[len(tuples)]


def test_a_lookup_makes_no_tuples():
    huge = Combinations([States((-1, 1))] * 40)
    assert huge[huge.index((1,) * 39 + (-1,))] == huge[2**40 - 2]
    with pytest.raises(mc.UnknownStateError):
        huge.index((0,) * 40)


def test_windows_are_looked_up_as_their_tuples_would_be():
    text = "".join(np.random.default_rng(0).choice(list("abcdefgh"), 9000))
    windows = sorted({tuple(text[k : k + 5]) for k in range(len(text) - 4)})
    states = mc.estimate.count(text, order=5).states
    for k in 0, 1, 777, -1:
        assert (states[k], states.index(windows[k])) == (windows[k], k % len(windows))
    absent = next(w for w in product("hgfedcba", repeat=5) if w not in windows)
    assert not any(label in states for label in (absent, tuple("abcdz"), tuple("ab"), "abcde"))
    assert list(states) == windows == pickle.loads(pickle.dumps(states))
    assert [states.index(window) for window in windows] == list(range(len(windows)))


def test_a_few_draws_make_only_their_own_tuples(monkeypatch):
    exact = mc.mcmc.Ising.lattice((3, 4)).exact(0.3)
    expected = [exact.states[k] for k in mc.Distribution(exact.probs).sample(9, rng=0)]
    monkeypatch.setattr(Combinations, "_made", None)
    assert exact.sample(9, rng=0).tolist() == expected

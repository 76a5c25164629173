import pickle
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest

import markovcore as mc
from markovcore.estimate import Counts, _tally, count


def shard(rng, kind, size):
    path = rng.integers(400, size=size).tolist()
    if kind == "unsortable":
        return count([k if k % 2 else str(k) for k in [0, 1, *path]])
    if kind == "later unsortable" and size < 10 and rng.random() < 0.3:
        return count([str(k) for k in path])
    if kind == "given" or (kind == "mixed" and rng.random() < 0.2):
        return count(path, states=list(dict.fromkeys(path)))
    return count(path, order=2 if kind == "pairs" else 1)


@pytest.mark.parametrize(
    "kind", ["sorted", "given", "mixed", "unsortable", "later unsortable", "pairs"]
)
@pytest.mark.parametrize("seed", range(3))
def test_a_sum_is_the_same_whether_or_not_it_is_read_on_the_way(kind, seed):
    rng = np.random.default_rng(seed)
    parts = [shard(rng, kind, size) for size in rng.choice([4, 9, 30, 300], 40)]
    stepwise = parts[0]
    for part in parts[1:]:
        stepwise += part
        assert len(stepwise) >= len(part)
    assert sum(parts) == stepwise
    assert pickle.loads(pickle.dumps(sum(parts))) == stepwise


def test_labels_are_sorted_up_to_the_first_that_does_not_compare():
    parts = [count(list(range(5, 500))), count([4]), count([2]), count(["x"]), count([3])]
    assert list(sum(parts).states) == [2, 4, *range(5, 500), "x", 3]


def test_sums_that_share_a_beginning_stay_apart():
    start = count(list(range(1000))) + count([0, 1])
    first, second = start + count([0, 1, 0]), start + Counts({0: {1: 5}})
    assert [counts[0, 1] for counts in (second, first, start)] == [7, 3, 2]
    assert not hasattr(start + start, "counts")
    with pytest.raises(mc.InputError, match="Count both in the same way"):
        start + count([0, 1]) + count([0, 1, 2], lag=2)


def test_a_long_sum_handles_each_count_only_a_few_times(monkeypatch):
    paths = np.random.default_rng(0).integers(10**6, size=(1000, 20)).tolist()
    parts, handled, added = list(map(count, paths)), [], _tally.added

    def watched(tallies):
        handled.extend(tally.matrix.size for tally in tallies)
        return added(tallies)

    monkeypatch.setattr(_tally, "added", watched)
    total, expected = sum(parts), Counter(pair for path in paths for pair in pairwise(path))
    assert all(total[pair] == times for pair, times in list(expected.items())[::50])
    assert total.to_scipy().sum() == 19_000 < sum(handled) < 10 * 19_000

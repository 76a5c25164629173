import numpy as np
from hypothesis import given, strategies as st

from markovcore._core import codes

seeds = st.integers(0, 2**32)


@given(seeds, st.sampled_from([1, 20, 55, 62]), st.sampled_from([0, 1, 700]))
def test_a_stable_order_is_numpys(seed, bits, size):
    rng = np.random.default_rng(seed)
    keys = rng.choice(rng.integers(2**bits, size=100), size)
    assert np.array_equal(codes.stable_order(keys), np.argsort(keys, kind="stable"))


@given(seeds, st.sampled_from(["i1", "i2", ">i4", "u4", "i8"]), st.sampled_from([3, 100, 10**9]))
def test_ranks_are_those_of_unique(seed, dtype, size):
    size, low = min(size, np.iinfo(dtype).max), max(np.iinfo(dtype).min, -100)
    keys = np.random.default_rng(seed).integers(low, low + size, 600).astype(dtype)[::2]
    ours, theirs = codes.ranked(keys, size, low), np.unique(keys, return_inverse=True)
    assert all(map(np.array_equal, ours, theirs, strict=True))


@given(seeds, st.sampled_from([1, 2, 50, 10**9]), st.sampled_from([1, 3, 45]), st.booleans())
def test_rows_are_ranked_as_by_unique(seed, n, width, masked):
    rng = np.random.default_rng(seed)
    rows = rng.choice(rng.integers(n, size=(40, width)), 200)
    kept = rng.random(200) < 0.2 if masked else None
    theirs = np.unique(rows[kept] if masked else rows, axis=0, return_inverse=True)
    contents, ranks = codes.ranked_rows(rows, n, kept)
    assert np.array_equal(contents, theirs[0])
    assert np.array_equal(ranks, theirs[1].ravel())

import numpy as np
import pytest

from markovcore._core.encoding import stable_sort


@pytest.mark.parametrize("bits", [0, 5, 50, 63])
def test_a_stable_sort_of_keys_of_any_length(bits):
    rng = np.random.default_rng(bits)
    keys = rng.choice(rng.integers(2**bits, size=3000), 9000)
    np.testing.assert_equal(
        stable_sort(keys, bits), (np.sort(keys), np.argsort(keys, kind="stable"))
    )

"""Any stretch of a random stream that can be advanced."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from markovcore._kernels.arrays import Floats


def fill(state: Mapping[str, Any], position: int, stride: int, out: Floats) -> None:
    """Fill row r of `out` with the uniforms from `position + r * stride` on.

    `state` is that of a PCG64. The fallback takes that of a PCG64DXSM too.
    """
    bits = getattr(np.random, state["bit_generator"])(0)
    bits.state = state
    bits.advance(position)
    generator = np.random.Generator(bits)
    if stride == out.shape[1]:
        generator.random(out=out)
        return
    for row in out:
        generator.random(out=row)
        bits.advance(stride - len(row))

from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovcore._kernels.arrays import Floats, Ints
from markovcore._kernels.fallback.logits import Rule

def truncate(keys: Floats, weights: Floats, rule: Rule) -> None: ...
def sample(logits: NDArray[Any], uniforms: Floats, rule: Rule, out: Ints) -> None: ...
def normalise(
    logits: NDArray[Any], out: NDArray[Any] | None, logarithm: bool, levels: Floats
) -> None: ...
def widen(halves: NDArray[np.uint16]) -> NDArray[np.float32]: ...

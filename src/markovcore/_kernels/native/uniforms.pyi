from collections.abc import Mapping
from typing import Any

from markovcore._kernels.arrays import Floats

def fill(state: Mapping[str, Any], position: int, stride: int, out: Floats) -> None: ...

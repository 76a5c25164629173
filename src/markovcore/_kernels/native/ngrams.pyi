from collections.abc import Callable
from typing import Any

import numpy as np

from markovcore._kernels.arrays import Floats, Trie

class Reader:
    def __init__(
        self,
        trie: Trie,
        n: int,
        numbers: dict[Any, int],
        labels: tuple[Any, ...],
        plain: Callable[[Any], Any],
    ) -> None: ...
    def context(self, labels: list[Any]) -> int: ...
    def row(self, context: int) -> Floats: ...
    def generate(
        self, cumulative: Floats, context: int, most: int, generator: np.random.Generator
    ) -> list[Any]: ...

class Scorer:
    def __init__(self, model: Reader) -> None: ...
    def score(self, labels: list[Any]) -> float: ...

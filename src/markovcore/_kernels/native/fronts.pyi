from markovcore._kernels.arrays import Floats, Indices, Ints, Links, Mask, Plan
from markovcore._kernels.fallback.fronts import Blocked

def eliminate_block(upper: Floats, lower: Floats, pivots: Floats, roots: Mask) -> None: ...

class Factors:
    pivots: Floats | None
    roots: Mask

    def __init__(
        self, links: Links, exits: Floats, plan: Plan, wide: bool, blocked: Blocked
    ) -> None: ...
    def leftovers(self) -> tuple[Indices, Indices, Floats]: ...
    def solve(self, given: Floats, left: bool) -> tuple[Floats, Ints | None]: ...

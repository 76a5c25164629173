from markovcore._kernels.arrays import Floats, Ints, Links, Mask, Plan
from markovcore._kernels.fallback.fronts import Blocked

def eliminate_block(upper: Floats, lower: Floats, pivots: Floats, roots: Mask) -> None: ...

class Factors:
    pivots: Floats | None
    roots: Mask

    def __init__(
        self, links: Links | Floats, exits: Floats, plan: Plan, wide: bool, blocked: Blocked
    ) -> None: ...
    def solve(self, given: Floats, left: bool) -> tuple[Floats, Ints | None]: ...
    def solve_block(self, given: Floats) -> Floats: ...

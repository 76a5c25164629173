from markovcore._kernels.fallback.balances import (
    coarsen,
    contract,
    is_balanced,
    match,
    pair,
    potential,
    relax,
)

__all__ = ["coarsen", "contract", "is_balanced", "match", "pair", "potential", "relax"]

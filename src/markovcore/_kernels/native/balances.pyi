from markovcore._kernels.fallback.balances import (
    coarsen as coarsen,
    contract as contract,
    is_balanced as is_balanced,
    match as match,
    pair as pair,
    potential as potential,
    relax as relax,
)

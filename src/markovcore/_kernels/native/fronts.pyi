from markovcore._kernels.fallback.fronts import (
    Factors as Factors,
    eliminate_block as eliminate_block,
)

from markovcore._kernels.fallback.orderings import (
    borders as borders,
    minimum_degree as minimum_degree,
)

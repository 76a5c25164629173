from markovcore._kernels.fallback.rows import (
    bucket,
    compress,
    divide,
    expand,
    locate,
    multiply,
    restrict,
    running_sums,
    survey,
    tidy,
)

__all__ = [
    "bucket",
    "compress",
    "divide",
    "expand",
    "locate",
    "multiply",
    "restrict",
    "running_sums",
    "survey",
    "tidy",
]

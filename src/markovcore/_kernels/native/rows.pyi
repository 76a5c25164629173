from markovcore._kernels.fallback.rows import (
    bucket,
    compress,
    divide,
    expand,
    locate,
    multiply,
    restrict,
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
    "survey",
    "tidy",
]

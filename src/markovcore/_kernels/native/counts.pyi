from markovcore._kernels.fallback.counts import (
    fill_buckets,
    number,
    size_buckets,
    tabulate,
    write_runs,
)

__all__ = ["fill_buckets", "number", "size_buckets", "tabulate", "write_runs"]

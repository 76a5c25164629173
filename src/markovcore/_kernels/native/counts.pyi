from markovcore._kernels.fallback.counts import (
    fill_buckets as fill_buckets,
    number as number,
    size_buckets as size_buckets,
    tabulate as tabulate,
    write_runs as write_runs,
)

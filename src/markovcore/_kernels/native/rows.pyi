from markovcore._kernels.fallback.rows import (
    bucket as bucket,
    compress as compress,
    divide as divide,
    expand as expand,
    locate as locate,
    multiply as multiply,
    restrict as restrict,
    running_sums as running_sums,
    survey as survey,
    tidy as tidy,
)

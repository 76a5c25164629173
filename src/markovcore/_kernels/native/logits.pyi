from markovcore._kernels.fallback.logits import (
    normalise as normalise,
    sample as sample,
    truncate as truncate,
    widen as widen,
)

from markovcore._kernels.fallback.graphs import (
    components as components,
    periods as periods,
    reach as reach,
)

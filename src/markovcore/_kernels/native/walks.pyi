from markovcore._kernels.fallback.walks import Walker as Walker, tally as tally

NARROW_PAIRS: int

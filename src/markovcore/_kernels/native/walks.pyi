from markovcore._kernels.fallback.walks import Walker, tally

__all__ = ["Walker", "tally"]

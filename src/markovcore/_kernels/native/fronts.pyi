from markovcore._kernels.fallback.fronts import Factors, eliminate_block

__all__ = ["Factors", "eliminate_block"]

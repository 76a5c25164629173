from markovcore._kernels.fallback.draws import Sampler

__all__ = ["Sampler"]

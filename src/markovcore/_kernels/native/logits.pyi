from markovcore._kernels.fallback.logits import normalise, sample, truncate, widen

__all__ = ["normalise", "sample", "truncate", "widen"]

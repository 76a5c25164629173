from markovcore._kernels.fallback.ngrams import Reader

__all__ = ["Reader"]

from markovcore._kernels.fallback.ngrams import Reader, Scorer

__all__ = ["Reader", "Scorer"]

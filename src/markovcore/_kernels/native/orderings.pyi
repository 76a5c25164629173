from markovcore._kernels.fallback.orderings import borders, minimum_degree

__all__ = ["borders", "minimum_degree"]

from markovcore._kernels.fallback.graphs import components, periods, reach

__all__ = ["components", "periods", "reach"]

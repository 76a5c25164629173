from markovcore._kernels.fallback.products import Product

__all__ = ["Product"]

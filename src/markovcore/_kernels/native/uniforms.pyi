from markovcore._kernels.fallback.uniforms import fill

__all__ = ["fill"]

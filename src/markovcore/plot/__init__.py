"""Pictures, on Matplotlib. Each is drawn on `ax`, or on a new figure, and returns the axes."""

from markovcore.plot._chains import convergence, graph, matrix
from markovcore.plot._points import distribution, simplex, trace

__all__ = ["convergence", "distribution", "graph", "matrix", "simplex", "trace"]

"""The kernels in NumPy and plain Python. Their docstrings define the native twins too."""

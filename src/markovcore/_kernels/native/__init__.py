"""The compiled kernels. Their twins in `fallback` document them."""

"""The compiled kernels. Their stubs borrow the signatures of the fallback."""

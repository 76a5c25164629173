"""Labels, input conversion, sparse storage, uniform streams and threads."""

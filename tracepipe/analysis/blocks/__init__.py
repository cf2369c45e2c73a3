"""The blocks and layers of a transformer, found from the order of its kernels alone."""

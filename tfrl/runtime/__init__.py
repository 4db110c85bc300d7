"""Fast calls into TensorFlow and numba."""

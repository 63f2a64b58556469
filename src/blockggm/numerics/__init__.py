"""Arrays, compiled kernels, threads, memory and parallel repeats. Nothing here knows a model."""

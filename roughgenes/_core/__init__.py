"""What every layer builds on: compiled kernels, threads, limits, and the matrix in chunks."""

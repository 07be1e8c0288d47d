"""Numba kernels. Arrays in, arrays out: no files, no words."""

"""Numba's options, and compiled helpers that many kernels share."""

"""Compiled kernels. They see arrays only."""

"""Compiled counting kernels. They see arrays only."""

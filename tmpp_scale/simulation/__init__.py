"""Generators of edges with known roles."""

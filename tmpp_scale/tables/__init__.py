"""Stores read as tables of nodes, a chunk of rows at a time."""

"""Exact counts for a watch list of nodes, from only the edges that can matter to it."""

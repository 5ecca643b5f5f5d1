"""Counts per event: the motifs that each one completes, from the past alone."""

"""Conditions on rows, and stretches of time."""

"""Estimate counts from a sample of time windows, with standard errors."""

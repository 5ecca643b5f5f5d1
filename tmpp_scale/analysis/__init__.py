"""Profiles: counts as shares, and what is found in them."""

"""Compiled loops for features and roles. They see arrays only."""

"""Ward's clusters of profiles, and whether they replicate."""

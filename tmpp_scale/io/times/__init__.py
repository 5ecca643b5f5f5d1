"""Times as users write them, and as ticks."""

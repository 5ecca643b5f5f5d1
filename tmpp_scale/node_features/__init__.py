"""Features of each node in each snapshot."""

"""What is counted: the grid of 36 motifs, and their wording."""

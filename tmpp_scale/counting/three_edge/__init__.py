"""The kernel for the 36 three-edge motifs."""

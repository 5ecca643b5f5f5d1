"""Add later edges to a store, with the result of making it again from all of them."""

"""The events behind a count."""

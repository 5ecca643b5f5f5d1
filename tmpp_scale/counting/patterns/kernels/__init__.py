"""The compiled search for patterns. It reads them from a table, so it compiles once."""

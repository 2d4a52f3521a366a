"""C with floats, and C with integers only."""

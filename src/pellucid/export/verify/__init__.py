"""Building and running exports, and comparing them with Python."""

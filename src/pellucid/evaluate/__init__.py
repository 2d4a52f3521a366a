"""Held-out scores, and comparing methods."""

"""Compiled loops over tiles of rows. They take arrays and scalars, and know nothing of models."""

"""Radial basis networks: four ways to place the units, gradient refinement, and their size."""

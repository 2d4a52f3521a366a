"""Prototype networks: the published growth, and one with everything tuned by gradient."""

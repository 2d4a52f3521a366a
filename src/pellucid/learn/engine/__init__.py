"""Gradient descent: the driver, its losses and its checkpoints."""

"""Choosing the features that turn windows of samples into a table."""

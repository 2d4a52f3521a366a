"""Choosing a network: splits, sizes, columns and rows."""

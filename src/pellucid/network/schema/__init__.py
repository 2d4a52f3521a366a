"""A table's columns: their types, and how their names and cells are matched."""

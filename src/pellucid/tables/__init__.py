"""Reading the files that people really have."""

"""Scorecards: growing a few round lines, where the printed page is the model."""

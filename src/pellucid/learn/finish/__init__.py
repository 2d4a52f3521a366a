"""From a trained network to a `Model`: compaction, calibration, the status and the rules."""

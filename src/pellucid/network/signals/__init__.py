"""The feature stage: windows of samples, and the named features that a network reads."""

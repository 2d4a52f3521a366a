"""The learners: each turns a `Data` into a `Network`."""

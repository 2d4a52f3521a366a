"""Learning multilayer perceptrons, and hard-core networks made of them."""

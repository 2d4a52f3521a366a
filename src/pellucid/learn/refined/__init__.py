"""The refined prototype network: grown like the classic one, with everything tuned by gradient."""

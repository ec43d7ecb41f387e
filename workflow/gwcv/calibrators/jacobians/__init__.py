"""The sources of a Jacobian: the simulator's own, a guide's, or finite differences."""

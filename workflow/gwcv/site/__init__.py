"""A study made concrete: its deck, samples, folds and simulator."""

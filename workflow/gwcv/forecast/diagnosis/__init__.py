"""What the samples say is wrong with the deck, and whether the calibrated model can be believed."""

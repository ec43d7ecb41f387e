"""Write a copy of a FloPy model as a deck, leaving the model and its folder as they were."""

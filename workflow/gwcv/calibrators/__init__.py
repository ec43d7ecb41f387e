"""The calibrators, each of which fits one candidate to one training set."""

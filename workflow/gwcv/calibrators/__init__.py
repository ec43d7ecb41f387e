"""Calibrators: each fits one candidate to one training set."""

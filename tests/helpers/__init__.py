"""Decks, sites and tables that several tests share."""

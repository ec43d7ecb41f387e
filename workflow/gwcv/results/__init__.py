"""The results folder: write and read."""

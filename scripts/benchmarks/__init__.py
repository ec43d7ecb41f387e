"""The parts of scripts/benchmark.py. Each returns Markdown."""

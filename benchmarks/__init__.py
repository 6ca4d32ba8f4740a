"""Measurements of kinwise. `python -m benchmarks --help` lists the suite's jobs; each other script stands alone."""

"""The jobs of `python -m benchmarks`. Each is a module whose `rows(base)` yields the rows of its table."""

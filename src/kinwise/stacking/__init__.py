"""Weighing evidence on held-out labels: the machinery behind `shrinkage` and `auto`."""

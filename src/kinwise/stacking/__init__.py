"""Stacked generalisation (Wolpert, 1992): features are weighed on cross-validated labels."""

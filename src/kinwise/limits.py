"""Stated limits on input, all well above real use. docs/inputs.md lists them."""

MOST_CLASSES = 1_000
MOST_KINDS = 64
MOST_NODES = 2**31 - 1

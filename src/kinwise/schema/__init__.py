"""Tables tied by keys: their description, their sources, and their rows as arrays."""

"""Compiled loops. Each is a plain function of arrays that releases the GIL."""

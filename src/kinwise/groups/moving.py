"""The former name of `local_moves`."""

from kinwise.groups.local_moves import local_moves as moved

__all__ = ["moved"]

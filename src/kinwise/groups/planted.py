"""The former name of `planted_partition`."""

from kinwise.groups.planted_partition import likeliest_resolution

__all__ = ["likeliest_resolution"]

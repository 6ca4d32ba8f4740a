"""The latent group model of Neville and Jensen (2005)."""

from kinwise.models.latent_groups.describe import GroupTable, group_table
from kinwise.models.latent_groups.model import LatentGroups

__all__ = ["GroupTable", "LatentGroups", "group_table"]

"""The latent group model of Neville and Jensen (2005)."""

from kinwise.models.latent_groups.model import LatentGroups
from kinwise.models.latent_groups.table import GroupTable, group_table

__all__ = ["GroupTable", "LatentGroups", "group_table"]

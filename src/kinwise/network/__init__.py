"""Nodes, links and memberships as immutable arrays."""

from kinwise.network.labels import UNKNOWN, Labels
from kinwise.network.network import Network, require_network
from kinwise.network.relation import Relation

__all__ = ["UNKNOWN", "Labels", "Network", "Relation", "require_network"]

"""Nodes, labels, links and memberships as immutable arrays."""

"""The network that users build, from their tables and files."""

from kinwise.network.network import Network, require_network

__all__ = ["Network", "require_network"]

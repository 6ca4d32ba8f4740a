"""Why a node has its score."""

"""The former name of `louvain`."""

from typing import Any

from kinwise.groups.louvain import Louvain


def Search(*arguments: Any, hasty: bool) -> Louvain:
    return Louvain(*arguments, fast=hasty)  # type: ignore[misc]

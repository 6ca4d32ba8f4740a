"""Checks that need the whole network: headers, comments, missing values and misspelt ids that were read as nodes."""

import numpy as np
import polars as pl

from kinwise.errors import InputError
from kinwise.graph.links import Links
from kinwise.graph.nodes import Nodes
from kinwise.tables import Table
from kinwise.tables.missing import missing_ids, missing_option, named_missing
from kinwise.tables.raw import shown

# In a smaller network an isolated pair is common, and no sign of a misread.
FEWEST_NODES = 10
_PLAIN = {"‘": "'", "’": "'", "“": '"', "”": '"', "–": "-", "—": "-", "‑": "-", "\0": "", "\u200b": "", "\ufeff": ""}


def refuse_strays(nodes: Nodes, links: Links, table: Table) -> None:
    """A header or a comment that was read as a link shows as a small component apart from the listed nodes."""
    if "source" in table.fields or "entity" in table.fields:
        _refuse_missing_ids(nodes, table)
        _refuse_lookalike_ids(nodes)
    if not table.first or nodes.ids.dtype != pl.String or len(nodes.ids) < FEWEST_NODES or nodes.listed.all():
        return
    if not table.has_header and nodes.options.header is None and _first_row_alone_stands_apart(nodes, links, table):
        raise InputError(
            f"{table.name}: the first row, {', '.join(map(shown, table.first))}, may be a header, since those ids "
            "occur nowhere else. If it is, name the columns, as with --source and --target; if not, pass --no-header."
        )
    marked = (nodes.ids.str.starts_with("#") | nodes.ids.str.starts_with("%")).to_numpy()
    if marked.any() and not nodes.listed[marked].any() and _stand_apart(marked, nodes, links):
        raise InputError(
            f"{table.name}: the row that starts with {shown(nodes.ids.filter(marked)[0])} may be a comment, since it "
            "ties nothing to the rest. If it is, put a space after its mark; if not, list that id in the nodes table."
        )


def _refuse_missing_ids(nodes: Nodes, table: Table) -> None:
    """R's NA would tie together every row that lacks an id. A word that the nodes table lists among words is a name."""
    roles = [role for role in table.fields if role in ("id", "source", "target")]
    names = [*roles, *table.headings]
    if not (words := missing_ids(nodes.ids)) or "" in named_missing(nodes.options, *names):
        return
    among_numbers = len(nodes.ids) >= FEWEST_NODES and nodes.ids.str.contains(r"^\d+$").sum() == len(nodes.ids) - len(
        words
    )
    for word in words:
        is_listed = nodes.listed[(nodes.ids == word).to_numpy()].any()
        if among_numbers or not is_listed:
            skip = " ".join(missing_option(role, word) for role in (sorted({*roles, "id"}) if is_listed else roles))
            raise InputError(
                f"The id {word!r} may stand for a missing value, and would tie unrelated nodes together. "
                f"Pass {skip} to skip its rows, or {missing_option(roles[0])} if it is a real id."
            )


def _refuse_lookalike_ids(nodes: Nodes) -> None:
    """An editor that curls the apostrophe in one table would split a node in two."""
    if nodes.ids.dtype != pl.String or nodes.listed.all() or not nodes.ids.str.contains_any(list(_PLAIN)).any():
        return
    ids = pl.DataFrame({"id": nodes.ids, "plain": nodes.ids.str.replace_many(_PLAIN)})
    for listed, _, stray in ids.filter(nodes.listed).join(ids.filter(~nodes.listed), "plain").sort("id").head(1).rows():
        raise InputError(
            f"The linked id {shown(stray)} differs from the listed {shown(listed)} only in the shape of a mark, or in "
            "an invisible one. Spell them alike or, if they are two nodes, list both in the nodes table."
        )


def _first_row_alone_stands_apart(nodes: Nodes, links: Links, table: Table) -> bool:
    (first,) = nodes.locate(table.first[:1], strict=False)
    if first < 0 or nodes.listed[first] or any(word[:1].isdigit() for word in table.first):
        return False
    whole = links.whole.plain
    loose = (whole.degree == 1) & ~_widened(nodes.listed, links)
    paired = loose & (whole.sum(loose) > 0)
    return bool(paired[first] and paired.sum() == 2)


def _stand_apart(marked: np.ndarray, nodes: Nodes, links: Links) -> bool:
    """Whether these few nodes lead only to unlisted ones, which lead nowhere else."""
    whole, marked = links.whole.plain, _widened(marked, links)
    near = marked | (whole.sum(marked) > 0)
    closed = not (near & (_widened(nodes.listed, links) | (whole.sum(~near) > 0))).any()
    return bool(closed and near.sum() * 2 < len(near))


def _widened(mask: np.ndarray, links: Links) -> np.ndarray:
    """A mask of nodes, with false for each entity."""
    return np.pad(mask, (0, links.whole.shape[0] - len(mask)))

"""Causes in words."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from kinwise.explanation.causes import ENTITY, NEIGHBOUR, causes, ties_of
from kinwise.explanation.table_causes import table_causes
from kinwise.explanation.target import Target
from kinwise.features.base import AROUND, BASE, COMBINATION, DEGREE, GROUPS, OWN, ROLE
from kinwise.features.ties import batches
from kinwise.learning.classes import class_word

MOST_REASONS = 3
LEAST_SHARE = 0.1  # of the leading reason's contribution
FAINT = 0.005  # shows as 0.00
SEPARATOR = " | "
ROWS_AT_ONCE = 5_000

FIXED = {
    BASE: "the starting point for any node",
    DEGREE: "its number of ties",
    COMBINATION: "the evidence taken together",
}


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def chance_text(chance: float) -> str:
    """A probability that never claims to be certain."""
    return "under 0.1%" if chance < 0.001 else "over 99.9%" if chance > 0.999 else f"{chance:.1%}"


def kind_of(relation: str) -> str:
    """`device` for shared device, and `payment link` for outgoing payment links."""
    if relation.startswith("shared ") and not relation.endswith(" links"):
        return "entity" if relation == "shared entities" else relation.removeprefix("shared ")
    return relation.removeprefix("outgoing ").removeprefix("incoming ").removesuffix("s")


def reason(cause: dict[str, Any], target: Target) -> str:
    """One row of `causes`, as a phrase."""
    if cause.get("reason"):
        return str(cause["reason"])
    source, name, relation, value = (cause[key] for key in ("source", "name", "relation", "value"))
    if source in (ENTITY, NEIGHBOUR):
        return _tie(cause, target)
    if source == DEGREE and relation:
        noun = relation.removesuffix("s") if relation.endswith("links") else f"{kind_of(relation)} tie"
        return f"it has {counted(int(value), noun)}"
    if source == ROLE:
        ends = f", whose far ends have {cause['others']:,} more on average" * (value != "0")
        return f"how well connected it is: {counted(int(value), 'tie')}{ends}"
    if source == GROUPS:
        return f"its group has {counted(cause['others'], 'other')}; {_known(cause, target)}"
    if source == OWN:
        return f"its {name}" if value is None else f"its {name} is {value}"
    if source == AROUND:
        return f"the {name} of the nodes around it"
    return FIXED.get(source, f"its {source}")


def _tie(cause: dict[str, Any], target: Target) -> str:
    others, kind, label = cause["others"], kind_of(cause["relation"]), cause["value"]
    if cause["source"] == ENTITY:
        text = f"{kind} {cause['name']} is shared with {counted(others, 'other') if others else 'no other node'}"
    else:
        ways = {"outgoing": ("to", "from"), "incoming": ("from", "to")}
        way, back = ways.get(cause["relation"].split()[0], ("with", "with"))
        shown = "unlabelled" if label is None else label or "no labels"
        text = f"{kind} {way} {cause['name']} ({class_word(shown) if target.network.labels.type == 'class' else shown})"
        text += f", which is also linked {back} {counted(others, 'other')}" * (others > 0)
    if others:
        text += f"; {_known(cause, target)}"
    # Such a tie would otherwise read as a reason against. What the model heard came from further away.
    is_tame = cause["positives"] <= target.usual * cause["others" if target.only_positives else "labelled"]
    if target.explains_itself and cause["contribution"] > FAINT * target.unit and others and is_tame and label is None:
        text += f", but the wider network points to {target.word}"
    return text


def _known(cause: dict[str, Any], target: Target) -> str:
    return known_among(cause["positives"], cause["labelled"], target)


def known_among(positives: int, labelled: int, target: Target) -> str:
    count, verb = f"{positives:,}" if positives else "none", "is" if positives < 2 else "are"
    if target.only_positives:
        return f"{count} {verb} known to be {target.word}"
    if not labelled:
        return "none is labelled"
    if labelled == 1:
        return f"the 1 labelled is {'not ' * (not positives)}{target.word}"
    return f"{count} of the {labelled:,} labelled {verb} {target.word}"


def leading_reasons(target: Target, nodes: np.ndarray) -> list[list[str]]:
    """For each node, the few causes that raise its score most."""
    found: dict[int, list[str]] = {}
    for table in _causes_in_batches(target, nodes):
        raising = raising_causes(table, target.unit)
        for cause in raising.filter("leads").iter_rows(named=True):
            added = f" ({target.signed(cause['contribution'])})" * target.explains_itself
            found.setdefault(cause["node"], []).append(reason(cause, target) + added)
        rest = raising.filter(~pl.col("leads"), pl.col("source").is_in([ENTITY, NEIGHBOUR]))
        for node, count, total in rest.group_by("node").agg(pl.len(), pl.sum("contribution")).iter_rows():
            if target.scorings and total >= LEAST_SHARE * target.unit:
                found[node].append(f"{counted(count, 'more tie')} pointing the same way ({target.signed(total)})")
    return [found.get(int(node), [f"nothing near it points to {target.word}"]) for node in nodes]


def raising_causes(table: pl.DataFrame, unit: float = 1.0) -> pl.DataFrame:
    """The causes that raise a score, largest first. `leads` marks the few of each node that are worth naming."""
    push, place = pl.col("contribution"), pl.int_range(pl.len()).over("node")
    is_a_reason = ~pl.col("source").is_in([BASE, COMBINATION])  # these two name nothing that a reviewer could check
    raising = table.filter(push > FAINT * unit, is_a_reason).sort(push, descending=True, maintain_order=True)
    return raising.with_columns(leads=(place < MOST_REASONS) & (push >= LEAST_SHARE * push.max().over("node")))


def _causes_in_batches(target: Target, nodes: np.ndarray) -> Iterator[pl.DataFrame]:
    prediction = target.prediction
    if not prediction.read_the_graph:
        return (table_causes(target, nodes[start:][:ROWS_AT_ONCE]) for start in range(0, len(nodes), ROWS_AT_ONCE))
    return (
        table_causes(target, batch) if prediction.on_tables else causes(target, ties_of(target, batch))[0]
        for batch in batches(target.network, nodes)
    )

"""A diagnosis in words."""

from typing import Any

import polars as pl

from kinwise.diagnostics.evenness import LEVEL, Stationarity

# How far autocorrelation has come from its shuffled value towards 1, and what to call it.
STRENGTHS = ((0.6, "strong"), (0.25, "moderate"), (0.0, "weak"))
CLEAR = 0.02  # the least homophily, or lead in autocorrelation, that is worth a word
FEW_PAIRS = 150


def p_text(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.{3 if p_value < 0.1 else 2}f}"


def share_text(share: float) -> str:
    """A percentage that is 0% or 100% only when it is exactly so."""
    return "under 1%" if 0 < share < 0.01 else "over 99%" if 0.99 < share < 1 else f"{share:.0%}"


def strength(row: dict[str, Any]) -> str | None:
    """How strong one measurement's signal is, or None if shuffled labels could have given it."""
    if row["undefined"] or row["p_value"] >= LEVEL:
        return None
    return next((word for least, word in STRENGTHS if _beyond_chance(row) > least), "weak")


def signal(by_length: pl.DataFrame, by_kind: pl.DataFrame) -> list[str]:
    linked, two_apart = by_length.head(2).to_dicts()
    if linked["undefined"]:
        sentences = [f"Autocorrelation is undefined: {linked['undefined']}."]
    elif word := strength(linked):
        sentences = [f"The links carry a {word} signal{_direction(linked['homophily'])}: {_against_chance(linked)}."]
    else:
        sentences = [f"Linked labels show no more than chance: {_against_chance(linked)}."]
    to_beat = linked["autocorrelation"] if strength(linked) else two_apart["shuffled"]
    if strength(two_apart) and two_apart["autocorrelation"] > to_beat + CLEAR:
        sentences.append(f"Nodes two steps apart say more than neighbours do: {_against_chance(two_apart)}.")
    telling = sorted(filter(strength, by_kind.to_dicts()), key=_beyond_chance, reverse=True)
    if telling and len(by_kind) > 1:
        best = f"{telling[0]['kind']} ({telling[0]['autocorrelation']:.2f})"
        sentences.append(f"Of the {len(by_kind)} kinds of tie, the most telling is {best}.")
    return sentences


def _beyond_chance(row: dict[str, Any]) -> float:
    """With many classes, shuffled labels give nearly 1 themselves, and a plain difference could never be large."""
    return (row["autocorrelation"] - row["shuffled"]) / max(1 - row["shuffled"], 1e-9)


def _direction(homophily: float) -> str:
    if abs(homophily) < CLEAR:
        return ""
    return ", and like links to like" if homophily > 0 else ", and unlike links to unlike"


def _against_chance(row: dict[str, Any]) -> str:
    chance = f"{row['shuffled']:.2f} with shuffled labels ({p_text(row['p_value'])})"
    return f"autocorrelation is {row['autocorrelation']:.2f}, against {chance}"


def evenness(test: Stationarity, regions: pl.DataFrame) -> str:
    if test.undefined:
        return f"Whether autocorrelation is the same everywhere cannot be tested: {test.undefined}."
    if not test.rejected:
        caution = f", though {test.pairs} independent pairs are few to tell by" if test.pairs < FEW_PAIRS else ""
        return f"There is no sign that autocorrelation differs from place to place ({p_text(test.p_value)}){caution}."
    differing = regions["differs"].count()
    where = {0: "no single region stands", 1: "one region stands"}.get(differing, f"{differing:,} regions stand")
    return (
        f"Autocorrelation is not the same everywhere ({p_text(test.p_value)}): the share of linked pairs that "
        f"agree varies by about {100 * test.spread:.0f} points from place to place, and {where} out."
    )


def reach(coverage: dict[str, int]) -> str:
    if not (unlabelled := coverage["unlabelled"]):
        return "Every node is labelled."
    one, two = (share_text(coverage[name] / unlabelled) for name in ("within_one_hop", "within_two_hops"))
    beyond = unlabelled - coverage["reachable"]
    rest = f"{beyond:,} can reach none" if beyond else "all can reach one"
    return f"Of the unlabelled nodes, {one} have a label within one hop and {two} within two; {rest}."


def named_rows(by_length: pl.DataFrame, by_kind: pl.DataFrame) -> pl.DataFrame:
    """Both tables as one, with a `name` for each row. A single kind would only repeat length 1."""
    lengths = by_length.select(pl.format("path length {}", "length").alias("name"), pl.exclude("length"))
    return pl.concat([lengths, by_kind.rename({"kind": "name"})]) if len(by_kind) > 1 else lengths


def table_lines(by_length: pl.DataFrame, by_kind: pl.DataFrame) -> list[str]:
    rows = named_rows(by_length, by_kind).to_dicts()
    width = max(len(row["name"]) for row in rows)
    lines = [f"{'':{width}} {'pairs':>15}  autocorrelation  shuffled      p  homophily"]
    for row in rows:
        if row["undefined"]:
            figures = f"undefined: {row['undefined']}"
        else:
            value = f"{row['autocorrelation']:.3f}" + f" ±{row['error']:.3f}" * row["sampled"]
            figures = f"{value:15}  {row['shuffled']:8.3f}  {row['p_value']:.3f}  {row['homophily']:9.3f}"
        lines.append(f"{row['name']:{width}} {row['pairs']:15,.0f}  {figures}")
    return lines

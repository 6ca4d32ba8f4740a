"""A comparison in words, and as a table for the terminal."""

from collections.abc import Callable
from typing import Any

import polars as pl

from kinwise.evaluation.contestants import CEILING, GUESS
from kinwise.evaluation.metrics import METRICS
from kinwise.evaluation.plan import percent

LEVEL = 0.05


def ranked(means: pl.DataFrame, metric: str, known: Any) -> pl.DataFrame:
    """The models that could be used, best first, with guessing ahead of any that only equals it."""
    rows = means.filter(~pl.col("model").str.starts_with(CEILING), metric=metric, known=known).drop_nulls("mean")
    descending = [METRICS[metric].higher_is_better, True]
    return rows.sort("mean", pl.col("model") == GUESS, descending=descending, maintain_order=True)


def verdict(means: pl.DataFrame, against: Callable[[str], pl.DataFrame], metric: str, title: str) -> list[str]:
    """About the largest share of labels shown, which is nearest to using them all."""
    *fewer, known = means["known"].unique().sort()
    order = ranked(means, metric, known)
    if order.is_empty():
        return [f"No split has both hits and misses to score, so {title} is undefined."]
    best = order.row(0, named=True)
    when = f" with {percent(known)} of the labels shown" if known else ""
    if best["model"] == GUESS:
        sentences = [f"No model beats guessing{when}, whose {title} is {_figure(best)}."]
    else:
        sentences = [f"{best['model']} is best{when}: {title} {_figure(best)}."]
        tests = {row["model"]: row for row in against(best["model"]).filter(metric=metric, known=known).to_dicts()}
        rivals = [model for model in order["model"][1:] if model != GUESS][:1]
        sentences += [_lead(tests[model], len(order) - 1) for model in (*rivals, GUESS) if model in tests]
    for share in fewer:
        if (leader := ranked(means, metric, share)["model"].first()) not in (None, best["model"]):
            sentences.append(f"With {percent(share)} shown, {leader!s} has the best mean.")
    return sentences


def _lead(test: dict[str, Any], entrants: int) -> str:
    """The winner was picked from several, any of which might have beaten guessing by luck."""
    rival, level = ("guessing", LEVEL / entrants) if test["model"] == GUESS else (test["model"], LEVEL)
    lead = f"Its lead of {abs(test['difference']):.3f} over {rival}"
    if test["p_value"] is None:
        return f"{lead} cannot be tested on one split."
    p = _p(test["p_value"])
    return f"{lead} {'is clear' if test['p_value'] < level else 'could be chance'} (p {p if '<' in p else '= ' + p})."


def table(means: pl.DataFrame, comparisons: pl.DataFrame, metric: str, title: str) -> str:
    """The main metric with its interval and its test, and the means of the rest."""
    others = [name for name in means["metric"].unique(maintain_order=True) if name != metric]
    short = [
        METRICS[name].title.replace("average", "avg.").replace("calibration error", "calibration") for name in others
    ]
    baseline = comparisons["baseline"].first() or GUESS
    lines = [["shown", "model", f"{title} (95%)", f"error vs {baseline!s}", "p", *short]]
    for (known, model), rows in means.group_by("known", "model", maintain_order=True):
        by_metric = {row["metric"]: row for row in rows.to_dicts()}
        test = next(iter(comparisons.filter(known=known, model=model, metric=metric).to_dicts()), {})
        change = "" if test.get("error_reduction") is None else f"{0 - test['error_reduction']:+.0%}"
        rest = [_number(by_metric[name]["mean"]) for name in others]
        lines.append([percent(known), model, _figure(by_metric[metric]), change, _p(test.get("p_value")), *rest])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def _figure(row: dict[str, Any]) -> str:
    return _number(row["mean"]) + ("" if row["low"] is None else f" ({row['low']:.3f} to {row['high']:.3f})")


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def _p(value: float | None) -> str:
    return "" if value is None else "< 0.001" if value < 0.001 else f"{value:.3f}"

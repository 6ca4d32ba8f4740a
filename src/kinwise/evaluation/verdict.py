"""A comparison in words, and as a table for the terminal."""

from collections.abc import Callable
from typing import Any

import polars as pl

from kinwise.diagnostics.findings import p_text
from kinwise.diagnostics.stationarity import SIGNIFICANCE
from kinwise.evaluation.metrics import METRICS
from kinwise.evaluation.models import CEILING, GUESS
from kinwise.evaluation.plan import percent


def ranked(means: pl.DataFrame, metric: str, known: Any) -> pl.DataFrame:
    """The models that could be used, best first, with guessing ahead of any that only equals it."""
    rows = means.filter(~pl.col("model").str.starts_with(CEILING), metric=metric, known=known).drop_nulls("mean")
    descending = [bool(METRICS[metric].higher_is_better), True]
    return rows.sort("mean", pl.col("model") == GUESS, descending=descending, maintain_order=True)


def headline(means: pl.DataFrame, against: Callable[[str], pl.DataFrame], metric: str) -> str:
    """No more than the tests bear out."""
    known = means["known"].max()
    best, *others = ranked(means, metric, known)["model"].to_list() or [None]
    if best is None:
        return "These splits cannot tell the models apart"
    if best == GUESS:
        return "No model beats guessing"
    tests = _leads(others, against(best).filter(metric=metric, known=known))
    unclear = [test["model"] for test in tests if not test["clear"]]
    if GUESS in unclear:
        return f"{best} leads, but is not clearly better than guessing"
    if unclear:
        return f"{best} leads, but is not clearly better than {unclear[0]}"
    return f"{best} is clearly best" if len(others) > 1 else f"{best} beats guessing"


def verdict(means: pl.DataFrame, against: Callable[[str], pl.DataFrame], metric: str, title: str) -> list[str]:
    """About the largest share of labels shown, which is nearest to using them all."""
    *fewer, known = means["known"].unique().sort()
    order = ranked(means, metric, known)
    if order.is_empty():
        return [f"No split has differing labels to score, so {title} is undefined."]
    best = order.row(0, named=True)
    when = f" with {percent(known)} of the labels shown" if known else ""
    if best["model"] == GUESS:
        sentences = [f"No model beats guessing{when}, whose {title} is {_with_interval(best)}."]
    else:
        tests = _leads(order["model"][1:].to_list(), against(best["model"]).filter(metric=metric, known=known))
        standing = "is best" if all(test["clear"] for test in tests) else "has the best mean"
        sentences = [f"{best['model']} {standing}{when}: {title} {_with_interval(best)}.", *map(_lead, tests)]
    for share in fewer:
        if (leader := ranked(means, metric, share)["model"].first()) not in (None, best["model"]):
            sentences.append(f"With {percent(share)} shown, {leader!s} has the best mean.")
    return sentences


def saving(review: pl.DataFrame) -> list[str]:
    """The peak of the best model's saving, if losses were given."""
    usable = review.filter(~pl.col("model").str.starts_with(CEILING), pl.col("known") == pl.col("known").max())
    return [
        f"The saving peaks with {peak['model']}, at {peak['saving']:,.0f} for {peak['reviewed']:,.0f} reviews a split."
        if peak["saving"] > 0
        else "No number of reviews pays for itself."
        for peak in usable.drop_nulls("saving").top_k(1, by="saving").to_dicts()
    ]


def _leads(others: list[str], tests: pl.DataFrame) -> list[dict[str, Any]]:
    """The winner's tests against the runner-up and against guessing, and whether each is `clear`."""
    # Bonferroni's correction: the winner was picked from several, any of which might beat guessing by chance.
    level = pl.when(pl.col("model") == GUESS).then(SIGNIFICANCE / max(len(others), 1)).otherwise(SIGNIFICANCE)
    tests = tests.with_columns(clear=pl.col("p_value") < level)
    runner_up = [model for model in others if model != GUESS][:1]
    return [test for model in (*runner_up, GUESS) for test in tests.filter(model=model).to_dicts()]


def _lead(test: dict[str, Any]) -> str:
    other = "guessing" if test["model"] == GUESS else test["model"]
    lead = f"Its lead of {figure(abs(test['difference']), test['metric'])} over {other}"
    if test["p_value"] is None:
        return f"{lead} cannot be tested on one split."
    return f"{lead} {'is clear' if test['clear'] else 'could be chance'} ({p_text(test['p_value'])})."


def table(means: pl.DataFrame, comparisons: pl.DataFrame, metric: str, title: str) -> str:
    """The main metric with its interval and its test, and the means of the rest."""
    others = [name for name in means["metric"].unique(maintain_order=True) if name != metric]
    short = [
        METRICS[name]
        .title.replace("average", "avg.")
        .replace("calibration error", "calibration")
        .replace("mean absolute", "mean abs.")
        for name in others
    ]
    baseline = comparisons["baseline"].first() or GUESS
    lines = [["shown", "model", f"{title} (95%)", f"error vs {baseline!s}", "p", *short]]
    for (known, model), rows in means.group_by("known", "model", maintain_order=True):
        by_metric = {row["metric"]: row for row in rows.to_dicts()}
        test = next(iter(comparisons.filter(known=known, model=model, metric=metric).to_dicts()), {})
        change = "" if test.get("error_reduction") is None else f"{0 - test['error_reduction']:+.0%}"
        rest = [figure(by_metric[name]["mean"], name) for name in others]
        lines.append([percent(known), model, _with_interval(by_metric[metric]), change, _p(test.get("p_value")), *rest])
    if not means["known"].max():  # "0% shown" would hide that all the other parts' labels were
        lines = [line[1:] for line in lines]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def _with_interval(row: dict[str, Any]) -> str:
    mean, low, high = (figure(row[name], row["metric"]) for name in ("mean", "low", "high"))
    return mean if row["low"] is None else f"{mean} ({low} to {high})"


def figure(value: float | None, metric: str, sign: str = "") -> str:
    """Three decimals or, in the label's own unit, four significant digits."""
    if value is None:
        return "-"
    if METRICS[metric].has_unit and metric != "seconds":
        return format(value, f"{sign},.0f" if 1e3 <= abs(value) < 1e12 else f"{sign}.4g")
    return format(value, f"{sign}z.3f")


def _p(value: float | None) -> str:
    return "" if value is None else "< 0.001" if value < 0.001 else f"{value:.3f}"

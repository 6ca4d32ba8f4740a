import json

import numpy as np
import polars as pl
import pytest
from helpers import dense, run, sketch
from polars.testing import assert_frame_equal
from sklearn.metrics import roc_auc_score

import kinwise as kw
from kinwise.network import three_tables


@pytest.fixture(scope="module")
def generated():
    return kw.generate(400, variance="none", shown=0.9)


@pytest.fixture(scope="module")
def network(generated):
    return generated.network()


@pytest.fixture(scope="module")
def result(network):
    return kw.evaluate(network, ["global", "grf"], known=[0.2, 0.7], repeats=3, keep_predictions=True)


def test_scores_follow_from_the_predictions(result):
    for (known, repeat, model), rows in result.predictions.group_by("known", "repeat", "model"):
        score = result.scores.filter(known=known, repeat=repeat, model=model)
        assert score["auc"].item() == pytest.approx(
            roc_auc_score(rows["label"] == result.positive, rows[f"p_{result.positive}"])
        )
        assert score["scored"].item() == len(rows) == 360 - score["learned"].item()


def test_every_mean_lies_in_its_interval_and_guessing_is_a_row(result):
    assert result.models == ["global", "grf", "guess"]
    assert len(result.to_polars()) == len(result.to_pandas()) == 2 * 3 * 7
    assert result.means.select(pl.col("mean").is_between(pl.col("low") - 1e-9, pl.col("high") + 1e-9).all()).item()
    counts = result.reliability.filter(known=0.7, model="grf")["count"].sum()
    assert counts == result.scores.filter(known=0.7, model="grf")["scored"].sum()


def test_the_verdict_finds_signal_only_where_there_is_some(result):
    assert "over guessing is clear" in " ".join(result.verdict())
    noise = kw.generate(400, types=[[0.5, 0.5]], shown=1).network()
    assert "is clear" not in kw.evaluate(noise, ["global", "grf"], known=0.5).summary()


def test_a_handful_of_nodes_proves_nothing():
    result = kw.evaluate(sketch("a-b c-d e-f g-h a=b=e=f=A c=d=g=h=B"), "grf", known=0.6)
    assert "is clear" not in result.summary()


def test_the_ceiling_sees_true_neighbours_and_never_wins(network):
    result = kw.evaluate(network, ["rdn", "rdn-ceiling"], known=0.03, repeats=2)
    means = dict(result.means.filter(metric="auc").select("model", "mean").rows())
    assert means["rdn-ceiling"] > means["rdn"]
    assert result.figures()["best"] == "rdn"


def test_our_models_rank_with_only_positives_known():
    generated = kw.generate(600, types=[[0.98, 0.02]] * 3 + [[0.2, 0.8]], shown=0.7)
    network = kw.Network(generated.nodes.filter(label="c1"), generated.links)
    result = kw.evaluate(network, "shrinkage", known=0.5, repeats=2, positive="c1", top=30)
    ours, guess = result.means.filter(metric="precision_at_top")["mean"]
    assert ours > 2 * guess
    with pytest.raises(kw.InputError, match="pass --positive c1"):
        kw.evaluate(network, "shrinkage")
    with pytest.raises(kw.InputError, match="at least two classes"):
        kw.evaluate(network, "rdn-ceiling", positive="c1")


class Vote:
    """Answers with a table, whose rows and columns come in an order of its own."""

    def __init__(self, table):
        self.table = table

    def fit(self, network):
        pass

    def predict(self, network):
        votes = dense(network.relations[0]) @ network.labels.one_hot() + 1
        columns = {
            f"p_{name}": votes[::-1, code] / votes.sum(axis=1)[::-1] for code, name in enumerate(network.classes)
        }
        return self.table({"id": network.ids.reverse().to_list(), **dict(reversed(columns.items()))})


def test_a_users_model_may_answer_with_any_table(network):
    import pandas

    models = {"polars": Vote(pl.DataFrame), "pandas": Vote(pandas.DataFrame), "dict": Vote(dict)}
    scores = kw.evaluate(network, models, known=0.5, repeats=1).scores.filter(pl.col("model") != "guess")
    assert scores["auc"].n_unique() == 1
    assert scores["auc"][0] > 0.7


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda table: table.head(5), "no row for the unlabelled node"),
        (lambda table: table.with_columns(p_c0=np.nan), "not finite"),
        (lambda table: table.with_columns(p_c0=2), "sum to 1"),
        (lambda table: table.rename({"p_c0": "p_c00"}), "Did you mean 'c0'"),
        (lambda table: None, "a Prediction, or a table"),
    ],
)
def test_a_wrong_answer_names_the_model_and_the_fault(network, spoil, message):
    with pytest.raises(kw.InputError, match=f"Vote, on the split 'random': .*{message}"):
        kw.evaluate(network, Vote(lambda columns: spoil(pl.DataFrame(columns))))


def test_models_are_named_by_their_settings_and_left_unfitted(network):
    ours = kw.DirichletShrinkage(beta=5)
    result = kw.evaluate(network, [ours, "shrinkage-dirichlet", "guess"], known=0.5, repeats=1)
    assert result.models == ["shrinkage-dirichlet:beta=5", "shrinkage-dirichlet", "guess"]
    assert not hasattr(ours, "classes_")


def test_renaming_the_classes_changes_no_score(generated):
    renamed = generated.nodes.with_columns(pl.col("label").replace({"c0": "z"}))
    first, second = (
        kw.evaluate(kw.Network(nodes, generated.links), "global", known=0.1).scores.drop("seconds")
        for nodes in (generated.nodes, renamed)
    )
    assert_frame_equal(first, second)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": "gfr"}, "Did you mean 'grf'"),
        ({"models": ["grf", "grf"]}, "Two models"),
        ({"models": [3]}, "is neither"),
        ({"models": {"guess": "grf"}}, "kept for guessing"),
        ({"repeat": 3}, "Did you mean 'repeats'"),
        ({"repeats": 0}, "--repeats must be"),
        ({"known": 20}, "such as 0.2"),
        ({"known": 0}, "no label to learn from"),
        ({"known": 0.001}, "No split could be scored"),
        ({"known": 0.9, "held_out": 0.2}, "--held-out"),
        ({"by_time": True}, "Nothing in this network has a date"),
        ({"by_time": "label_time"}, "no label_time column"),
        ({"by_time": True, "by_snowball": 3}, "Choose one"),
        ({"by_time": True, "period": "weak"}, "Did you mean 'week'"),
        ({"period": "week"}, "add --by-time"),
        ({"by_column": "id"}, "Is it the right column"),
        ({"by_snowball": 401}, "more samples than"),
        ({"across": True}, "needs parts"),
        ({"learn_from": "folder"}, "Expected a Network"),
        ({"baseline": "rdn"}, "--baseline cannot be"),
        ({"metrics": "f1"}, "--metric cannot be"),
        ({"top": 5}, "needs --positive"),
        ({"positive": "c11"}, "Did you mean 'c1'"),
    ],
)
def test_bad_options_are_named(network, options, message):
    with pytest.raises(kw.InputError, match=message):
        kw.evaluate(network, **{"models": "global", **options})


def test_the_command_reads_once_and_groups_once(generated, tmp_path, capsys, monkeypatch):
    from kinwise.groups import finding

    calls = []

    def counted(module, name):
        function = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *given, **named: calls.append(name) or function(*given, **named))

    counted(three_tables, "read_locally")
    counted(finding, "Louvain")
    generated.write(tmp_path)
    status, *_ = run(
        capsys,
        "evaluate",
        tmp_path / "nodes.csv",
        "--links",
        tmp_path / "links.csv",
        "--model",
        "rbc:groups=modularity",
    )
    assert (status, calls) == (0, ["read_locally", "Louvain"])


def test_the_command_writes_every_table(generated, tmp_path, capsys):
    generated.write(tmp_path)
    generated.nodes.with_columns(year=2000 + pl.col("id") % 4).write_csv(tmp_path / "nodes.csv")
    paths = {name: tmp_path / f"{name}.csv" for name in ("output", "scores", "predictions")}
    status, out, err = run(
        capsys,
        *("evaluate", tmp_path / "nodes.csv", "--links", tmp_path / "links.csv", "--by-time", "year", "--json"),
        *("--model", "grf", "--model", "shrinkage-two-branch:candidates=[0.5,0.9],halvings=1", "--baseline", "grf"),
        *("--positive", "c1", "--top", 20, "--report", tmp_path / "report.html"),
        *(part for name, path in paths.items() for part in (f"--{name}", path)),
    )
    figures = json.loads(out)
    assert (status, figures["splits"], figures["metric"], figures["baseline"]) == (0, 3, "precision_at_top", "grf")
    assert figures["verdict"][0] in err
    assert pl.read_csv(paths["output"])["mean"].to_list() == pytest.approx([row["mean"] for row in figures["means"]])
    assert len(pl.read_csv(paths["predictions"])) == pl.read_csv(paths["scores"])["scored"].sum()
    assert "grf" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("links_column", ["year", "time"])
def test_by_time_cuts_the_links_by_their_own_dates_too(generated, tmp_path, capsys, links_column):
    generated.nodes.with_columns(year=2000 + pl.col("id") % 4).write_csv(tmp_path / "nodes.csv")
    generated.links.with_columns(pl.lit(2010).alias(links_column)).write_csv(tmp_path / "links.csv")
    arguments = ("evaluate", tmp_path / "nodes.csv", "--links", tmp_path / "links.csv", "--by-time", "year")
    _, out, _ = run(capsys, *arguments, "--model", "grf")
    assert pl.read_csv(out.encode()).filter(metric="auc")["mean"].to_list() == [0.5, 0.5]


@pytest.mark.parametrize("option", [("--known", "a fifth"), ("--model", "gfr"), ("--baseline", "rdn"), ("--across",)])
def test_the_command_refuses_bad_options_before_reading(capsys, option):
    status, out, err = run(capsys, "evaluate", "absent.csv", "--model", "grf", *option)
    assert (status, out) == (2, "")
    assert "absent.csv" not in err


def test_a_missing_column_of_dates_is_blamed_on_the_option_that_named_it(generated, tmp_path, capsys):
    generated.write(tmp_path)
    status, _, err = run(capsys, "evaluate", tmp_path / "nodes.csv", "--by-time", "year")
    assert status == 2 and "'year' (--by-time)" in err


@pytest.mark.parametrize(
    ("heading", "options", "by_label"),
    [
        ("Label Time", "dated.csv", True),
        ("confirmed", "dated.csv --label-time confirmed", True),
        ("confirmed", "nodes.csv --labels dated.csv --label-time confirmed", True),
        ("confirmed", "dated.csv", False),
    ],
)
def test_the_dates_of_labels_do_not_pass_for_those_of_nodes(
    generated, tmp_path, capsys, monkeypatch, heading, options, by_label
):
    """They would let in the links of the scored period, which may follow from its labels."""
    monkeypatch.chdir(tmp_path)
    generated.write(tmp_path)
    year = pl.when(pl.col("label").is_not_null()).then(2000 + pl.col("id") % 3)
    generated.nodes.with_columns(year.alias(heading)).write_csv("dated.csv")
    command = f"evaluate {options} --links links.csv --model wvrn --metric auc,accuracy --json --by-time"
    figures = json.loads(run(capsys, *command.split(), heading)[1])
    notes = " ".join(figures["notes"])
    assert figures["design"].startswith("Labels that became known") == by_label != ("--label-time" in notes)
    assert "Undated ties (links)" in notes


def test_no_figure_is_known_more_finely_than_to_one_node():
    network = kw.generate(300, 3000, types=np.eye(2), inside=1.0, shown=1).network()
    result = kw.evaluate(network, ["wvrn"], known=0.5, positive="c1", top=5)
    means = {row["metric"]: row for row in result.means.filter(model="wvrn").to_dicts()}
    assert means["accuracy"]["mean"] == means["precision_at_top"]["mean"] == 1
    assert 0.97 < means["accuracy"]["low"] < 0.99 and means["precision_at_top"]["low"] < 0.7


def test_a_ranker_can_be_compared_where_both_classes_are_known(network):
    result = kw.evaluate(network, ["wvrn", kw.OnlyPositives("wvrn", "c1")], known=np.array([0.5]), metrics="auc")
    assert result.means.filter(model="wvrn, from positives", metric="auc")["low"].item() > 0.6


def test_review_curves_follow_from_the_predictions(generated, tmp_path):
    nodes = generated.nodes.with_columns(amount=10.0 + pl.col("id"))
    options = {"positive": "c1", "review_cost": 120, "loss": "amount", "keep_predictions": True}
    result = kw.evaluate(kw.Network(nodes, generated.links), "grf", known=0.5, repeats=2, **options)
    rows = result.predictions.filter(model="grf").join(nodes.select("id", "amount"), on="id")
    rows = rows.with_columns(hit=pl.col("label") == "c1").sort(pl.col("p_c1") * pl.col("amount"), descending=True)
    top = rows.group_by("repeat").head(20)
    saving = (top.filter("hit")["amount"].sum() - 120 * len(top)) / 2
    found = result.review.filter(model="grf", reviewed=20).select("precision", "recall", "saving").row(0)
    assert found == pytest.approx((top["hit"].mean(), top["hit"].sum() / rows["hit"].sum(), saving))
    assert result.review.filter(model="grf").select("reviewed", "recall").row(-1) == (180, 1)
    assert "The saving peaks with grf" in result.summary()
    result.report(tmp_path / "page.html")
    assert (tmp_path / "page.html").read_text().count(">number reviewed<") == 3

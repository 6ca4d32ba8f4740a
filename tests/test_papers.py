"""The rerun, on tiny generated stand-ins for the public data."""

import numpy as np
import polars as pl
import pytest

import kinwise as kw
from papers.__main__ import EXPERIMENTS, MARK, main
from papers.claims import Claim, Scores
from papers.data import Data
from papers.shrinkage_claims import of_figure2

LINKED = ("cora", "cora_ml", "pubmed", "webkb", "imdb_netkit", "twitch_de", "twitch_es", "twitch_fr")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    for seed, name in enumerate(LINKED):
        (folder / name).mkdir()
        generated = kw.generate(120, group_size=15, shown=1, seed=seed)
        nodes = generated.nodes.with_columns(year=1996 + pl.col("id") % 4, department=pl.col("id") % 2)
        nodes.write_csv(folder / name / "nodes.csv")
        generated.links.write_csv(folder / name / "edges.csv")
    (folder / "formats").mkdir()
    generated.links.write_csv(folder / "formats" / "cora.cites", separator="\t", include_header=False)
    (folder / "movies").mkdir()
    films = kw.generate(360, 0, memberships=1, group_size=30, shown=1).truth
    years = np.resize([1986, 1987, 1988, 1999, 2000, 2001], len(films))
    label = pl.col("label").replace({"c0": "low_gross", "c1": "high_gross"})
    films.select("id", label, year=years).write_csv(folder / "movies" / "nodes.csv")
    credits = [
        films.select("id", entity=pl.format(kind + " {}", "group"), kind=pl.lit(kind)) for kind in ("actor", "studio")
    ]
    pl.concat(credits).write_csv(folder / "movies" / "memberships.csv")
    return folder


@pytest.mark.slow
def test_the_rerun_gives_every_figure_and_table_and_refreshes_a_page(data, tmp_path):
    page, out = tmp_path / "papers.md", tmp_path / "out"
    page.write_text(f"# Kept\n\n{MARK}stale")
    main([str(data), str(out), "--quick", "--only", "shrinkage", "groups-table1"])
    assert not (out / "results.md").exists()
    main([str(data), str(out), "--quick", "--only", "groups-figure2", "chains", "across", "--page", str(page)])

    assert {path.stem for path in out.glob("*.csv")} == set(EXPERIMENTS)
    text = page.read_text()
    assert text == f"# Kept\n\n{MARK}{(out / 'results.md').read_text()}"
    assert text.count("held |") + text.count("held in part |") + text.count("did not hold |") == 26
    for name in ("shrinkage-figure1", "shrinkage-figure2", "shrinkage-figure3", "groups-figure2"):
        assert f"(figures/{name}.png)" in text
        assert (tmp_path / "figures" / f"{name}.png").read_bytes().startswith(b"\x89PNG")
    steps = pl.read_csv(out / "chains-generated.csv")
    assert steps["ceiling"].mean() > steps["published"].mean()


def test_pages_cited_together_become_neighbours(tmp_path):
    (tmp_path / "webkb").mkdir()
    (tmp_path / "webkb" / "nodes.csv").write_text("id,label\nhub,x\na,x\nb,y\nc,y\n")
    (tmp_path / "webkb" / "edges.csv").write_text("source,target\nhub,a\nhub,b\nb,c\n")
    network = Data(tmp_path).webkb_cocited()
    neighbours = network.neighbour_sum((network.ids == "a").to_numpy().astype(float))
    assert network.ids.filter(neighbours > 0).to_list() == ["b"]


@pytest.mark.parametrize(("ours", "verdict"), [(0.9, "held"), (0.7, "did not hold")])
def test_verdicts_follow_the_figures(ours, verdict):
    means = dict.fromkeys(("shrinkage-two-branch", "shrinkage-dirichlet", "shrinkage-chernoff"), ours)
    means |= dict.fromkeys(("local", "global", "rdn", "grf"), 0.8)
    rng = np.random.default_rng(0)
    rows = [
        {"data": name, "split": year, "repeat": 0, "model": model, "auc": auc + rng.normal(scale=0.002)}
        for name in ("cora", "pubmed", "films")
        for year in range(5)
        for model, auc in means.items()
    ]
    wins, cuts, *_ = of_figure2(Scores(pl.DataFrame(rows)))
    assert (wins.verdict, cuts.verdict) == (verdict, verdict)
    assert Claim("", "", [True, False]).verdict == "held in part"


@pytest.mark.parametrize("options", [["--only", "figure9"], []])
def test_a_wrong_name_or_folder_is_an_error_and_no_traceback(tmp_path, capsys, options):
    with pytest.raises(SystemExit, match="2"):
        main([str(tmp_path / "absent"), str(tmp_path / "out"), *options])
    assert capsys.readouterr().err.splitlines()[-1].startswith("Error: ")

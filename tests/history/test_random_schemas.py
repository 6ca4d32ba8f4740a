"""Schemas of any shape: later rows change no score, and a scorer that takes the rows in agrees with a full run."""

import numpy as np
import polars as pl
import pytest

import kinwise as kw

CUT = 70
SEEDS = [0, 1, 2, 15]  # the last has a circle of undated tables


def drawn(seed):
    """Up to five tables, dated or not, with foreign keys in any direction, shared columns and gaps."""
    random = np.random.default_rng(seed)
    sizes = {"rows": 400} | {f"t{n}": int(random.choice([12, 80, 300])) for n in range(random.integers(1, 5))}
    schema = {name: {"id": "id", "refers": {}, "attributes": ["x", "c"]} for name in sizes}
    names = list(sizes)
    pairs = [random.permutation([name, random.choice(names[:place])]) for place, name in enumerate(names) if place]
    for child, parent in [*pairs, *random.choice(names, (random.integers(3), 2))]:
        schema[child]["refers"][f"k{len(schema[child]['refers'])}"] = str(parent)
    for name, size in sizes.items():
        section = schema[name]
        columns = {"id": range(size), "x": random.normal(size=size), "c": random.choice([*"abc"], size)}
        keys = {key: sizes[parent] + 1 for key, parent in section["refers"].items()}
        if random.random() < 0.5:
            section["shared"], keys["s"] = ["s"], 25
        for key, count in keys.items():
            columns[key] = pl.Series(random.integers(count, size=size)).scatter(random.integers(size, size=2), None)
        if name == "rows" or random.random() < 0.5:
            section["time"], columns["t"] = "t", random.integers(1, 100, size)
        section["file"] = pl.DataFrame(columns)
    rows = schema["rows"]["file"]
    signal = sum((rows[key].fill_null(0) % 3 == 0).to_numpy() for key in ("k0", "s") if key in rows)
    is_hit = random.random(400) < 0.15 + 0.3 * signal + 0.2 * (rows["x"] > 0).to_numpy()
    schema["rows"] |= {"file": rows.with_columns(y=is_hit), "label": "y", "label_delay": 3}
    return schema


def replayed(network):
    return kw.classify(network, replay_from=55).to_polars().sort("id")


@pytest.mark.parametrize("seed", SEEDS)
def test_nothing_after_a_row_changes_its_score(seed):
    whole = kw.Network.from_schema(drawn(seed))
    early = replayed(whole.as_of(CUT))
    np.testing.assert_allclose(replayed(whole).join(early, "id", "semi")["p_True"], early["p_True"], atol=1e-6)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_saved_scorer_agrees_with_a_full_run(seed, tmp_path):
    schema = drawn(seed)
    frames = {name: section["file"] for name, section in schema.items()}
    is_late = {
        name: frame["t"] > CUT if "t" in frame else frame["id"] >= len(frame) - 3 for name, frame in frames.items()
    }
    early = kw.Network.from_schema(
        {name: schema[name] | {"file": frames[name].filter(~is_late[name])} for name in schema}
    )
    model = kw.Auto().fit(early)
    model.scorer(early).save(tmp_path / "scorer")
    scorer, rows = kw.load(tmp_path / "scorer"), frames["rows"].filter(is_late["rows"]).sort("t")
    scorer.score(rows.drop("y").row(0, named=True))  # later rows then go into its index one by one
    for name in list(frames)[1:]:
        for row in frames[name].filter(is_late[name]).iter_rows(named=True):
            scorer.add(**{name: row})
    for row in rows.iter_rows(named=True):
        scorer.add(row)
    wanted = model.predict(kw.Network.from_schema(schema)).replayed_from(CUT + 1)
    expected = dict(wanted.to_polars().select("id", "p_True").iter_rows())
    for row in rows.drop("y")[::10].iter_rows(named=True):
        assert scorer.score(row)["p_True"] == pytest.approx(expected[row["id"]], abs=1e-5)
    assert scorer.score(row, reasons=True)["reasons"]


@pytest.mark.parametrize("seed", SEEDS)
def test_reasons_at_review_sum_to_the_score(seed):
    schema = drawn(seed)
    rows, noise = schema["rows"]["file"], np.random.default_rng(seed).random(400) < 0.3
    schema["rows"] |= {"file": rows.with_columns(y=pl.when(pl.col("id") < 300).then(noise)), "score_at": "now"}
    prediction = kw.classify(kw.Network.from_schema(schema))
    chance = prediction.to_polars().filter(id=350)["p_True"].item()
    told = prediction.explain(350, True).to_polars()
    assert told["contribution"].sum() == pytest.approx(np.log(chance / (1 - chance)), abs=1e-3)

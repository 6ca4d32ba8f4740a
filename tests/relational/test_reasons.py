"""Reasons for tables that are small enough to check by eye."""

from datetime import date

import numpy as np
import polars as pl
import pytest
from relational import shops

import kinwise as kw
from kinwise.learning.splits import Fold, k_fold
from kinwise.learning.text import category_keys
from kinwise.relational.evidence import table_columns
from kinwise.relational.features import Condition, Feature, Join, Value
from kinwise.relational.reasons import Reasons
from kinwise.relational.synthesis import Synthesis

CLAIMS = Join(("id",), "claims", ("provider",), "children")
SAME_DOCTOR = Join(("doctor",), "claims", ("doctor",), "siblings")
PROVIDER = Join(("provider",), "providers", ("id",), "parent")
SAME_CITY = Join(("city",), "providers", ("city",), "siblings")
OWNER = Join(("owner_id",), "providers", ("id",), "parent")
DAYS, BEDS, FRAUD = Value("number", ("days",)), Value("number", ("beds",)), Value("label", centre=0.5)


@pytest.fixture(scope="module")
def clinics():
    providers = {"id": [*"abcd"], "label": [None, "fraud", "ok", None], "city": ["x", "x", "x", None]}
    providers |= {"owner_id": ["b", "c", "d", None], "beds": [10, 20, 40, 80]}
    claims = {"provider": [*"aaabc"], "doctor": [*"uuvuv"], "days": [9, 12, 3, 2, 4], "ward": [*"ppqqq"]}
    claims["filed"] = [date(2024, 3, day) for day in (1, 5, 9, 2, 3)]
    return kw.Network.from_schema(
        {
            "providers": {"file": pl.DataFrame(providers), "id": "id", "label": "label", "shared": ["city"]}
            | {"refers": {"owner_id": "providers"}, "attributes": ["beds"]},
            "claims": {"file": pl.DataFrame(claims), "refers": {"provider": "providers"}, "shared": ["doctor"]}
            | {"attributes": ["days", "ward", "filed"]},
        }
    )


@pytest.mark.parametrize(
    ("feature", "of_a", "of_d"),
    [
        (Feature((OWNER,), BEDS), "the beds of its owner is 20", "the beds of its owner is missing"),
        (Feature((OWNER,), FRAUD), "the label of its owner is fraud", "the label of its owner is unknown"),
        (Feature((CLAIMS,), Value("row"), ("count",)), "it has 3 claims, against a usual 1", "it has no claims"),
        (
            Feature((CLAIMS,), Value("key", ("doctor",)), ("distinct",)),
            "among its 3 claims, doctor has 2 values, against a usual 1",
            "it has no claims",
        ),
        (
            Feature((CLAIMS,), DAYS, ("mean",), strength=5),
            "over its 3 claims, the days averages 8, against a usual 4",
            "it has no claims",
        ),
        (
            Feature((CLAIMS,), Value("number", ("filed",)), ("max",), where=Condition(DAYS, 3, True)),
            "over its 2 claims with days above 3, the filed goes up to 2024-03-05, against a usual 2024-03-04",
            "it has no claims with days above 3",
        ),
        (
            Feature((CLAIMS,), Value("category", ("ward",), int(category_keys(pl.Series(["p"]))[0]), 0.4), ("mean",)),
            'among its 3 claims, 2 have ward "p", against 40% overall',
            "it has no claims",
        ),
        (
            Feature((SAME_CITY,), FRAUD, ("mean",)),
            "among the 2 other providers with city x, 1 has the label fraud, against 50% overall",
            "its city is missing",
        ),
        (
            Feature((SAME_CITY, OWNER), BEDS, ("rank",)),
            "the beds of its owner is 20, against a median of 60 among the 2 other providers with city x",
            "its city is missing",
        ),
        (
            Feature((CLAIMS, SAME_DOCTOR, PROVIDER), FRAUD, ("mean", "mean")),
            "over its 3 claims, the share of other claims with the same doctor that have the label fraud on the "
            "provider averages 67%, against a usual 67%",
            "it has no claims",
        ),
    ],
)
def test_a_reason_states_the_fact(clinics, feature, of_a, of_d):
    reasons = Reasons(clinics.database, clinics.labels, clinics.nodes.classes)
    assert reasons.of(feature, clinics.locate(["a", "d"])) == [of_a, of_d]


def test_every_form_of_feature_has_words():
    network = shops.network(shops.tables())
    synthesis = Synthesis(network.database, network.labels)
    reasons = Reasons(network.database, network.labels, network.nodes.classes)
    levels = [list(synthesis.with_parents(()))]
    for stride in (1, 5, 20):
        levels.append([path for start in levels[-1] for path in synthesis.longer(start)][::stride])
    features = (f for paths in levels for p in paths for f in (*synthesis.features(p), *synthesis.conditional(p)))
    forms = {(f.value.kind, f.statistics, f.where is None, len(f.path) > len(f.statistics)): f for f in features}
    assert len(forms) > 100
    for feature in forms.values():
        assert not [text for text in reasons.of(feature, np.arange(20)) if "nan" in text or "None" in text]


def test_columns_for_ones_own_model_are_named_by_their_paths(clinics):
    unlabelled = np.flatnonzero(clinics.labels.codes < 0)
    folds = [Fold(unlabelled, unlabelled), *k_fold(clinics.labels, clinics.nodes.keys, 2, 0)]
    columns = {name: x[clinics.locate([*"abcd"])] for name, x in table_columns(clinics, folds).items()}
    np.testing.assert_array_equal(columns["claims: mean days"], [8, 2, 4, np.nan])
    np.testing.assert_array_equal(columns["providers with the same city: mean the label ok"], [0.5, 1, 0, np.nan])

"""Stacks in saved format 1, which named features as they were displayed, as today's ensembles.

A feature's defaults are its constants in format 1, so only what differed from them is given here.
"""

from collections.abc import Iterator
from typing import Any

from kinwise.features.attributes import AttributeRegression, AttributeSpace, AttributeValues, Design, WideRegression
from kinwise.features.base import Feature, TreeColumns
from kinwise.features.collective import CollectiveEstimates, CollectiveLabels
from kinwise.features.diffusion import Diffusion, FarDiffusion, RandomWalk
from kinwise.features.groups import GroupType, NestedGroups
from kinwise.features.link_rows import LinkRows
from kinwise.features.local_estimates import LocalEstimates, Prior
from kinwise.features.roles import Degree, Role, RoleTraits
from kinwise.features.spectral_embedding import EmbeddingAndRole, SpectralEmbedding
from kinwise.features.votes import Compatibility, Votes
from kinwise.learning.encoding import AttributeEncoder
from kinwise.learning.forest import Forest
from kinwise.learning.targets import Classes
from kinwise.stacking.ensemble import Ensemble
from kinwise.stacking.residual_trees import own_inputs

DESIGNS: dict[str, Design] = {
    "attributes": "own",
    "attributes, with the neighbours'": "together",
    "attributes, narrow": "narrow",
    "attributes, curved": "curved",
    "attributes, far out": "far",
}


def from_format_1(old: dict[str, Any], speaks_without_labels: bool) -> dict[str, Any]:
    named, target = dict(_features(old)), Classes(old["prior_"], *old["doubt_"].tolist())
    for name in sorted(old["weights_"].keys() - named.keys()):
        raise ValueError(f"it needs the feature {name[:60]!r}, which this kinwise does not have")
    features = [named[name] for name in old["weights_"]]
    weights, forest = {named[name].id: weight for name, weight in old["weights_"].items()}, None
    if old["trees_"] is not None:
        plain = [feature for feature in named.values() if isinstance(feature, TreeColumns)]
        forest = Forest(old["trees_"], [*weights, *(c.id for f in plain for c in f.columns), *own_inputs(target)])
        features += plain
    half_life = old["half_life_"]
    ensemble = Ensemble(features, weights, old["offsets_"], forest, old["relations_"], half_life, speaks_without_labels)
    return {key: old[key] for key in ("classes_", "trust_", "top_ranks_")} | {"ensemble_": ensemble, "target_": target}


def _features(old: dict[str, Any]) -> Iterator[tuple[str, Feature]]:
    """Every feature that the file may name."""
    learned, lean = old["learned_"], old["lean_"]
    walk, (iterations, rows) = (RandomWalk(2.2, 12), (8, 10_000)) if lean else (RandomWalk(), (24, 20_000))
    yield from {
        "neighbours' groups": NestedGroups(lean),
        "own group's type": GroupType(lean),
        "own row of links": LinkRows(),
        "own row of links, rare neighbours first": LinkRows(rarity=0.5),
        "own row of links, closely fitted": LinkRows(penalty=0.15, steps=12),
        "diffusion": Diffusion(walk),
        "diffusion, far out": FarDiffusion(walk),
        "collective labels": CollectiveLabels(walk, rounds=1 if lean else 3),
        "position": SpectralEmbedding(iterations, rows, start_by_rank=True),
        "position and role": EmbeddingAndRole(iterations, rows, start_by_rank=True, centres=128 if lean else 256),
    }.items()
    for relation in old["relations_"]:
        if (name := f"degree: {relation}") in learned:
            yield name, Degree(relation, False, learned[name])
        for name, weighted in ((relation, False), (f"{relation}, weighted", True)):
            yield f"neighbours' labels: {name}", Votes(relation, weighted)
            yield f"collective local estimates: {name}", CollectiveEstimates(relation, weighted, walk)
            if f"pairs: {name}" in learned:
                yield f"class-to-class table: {name}", Compatibility(relation, weighted, learned[f"pairs: {name}"])
            if f"strength: {name}" in learned:
                prior = Prior(learned.get(f"global estimate: {name}"), learned[f"strength: {name}"])
                yield f"local estimates, averaged: {name}", LocalEstimates(relation, weighted, prior, True)
                yield f"local estimates, summed: {name}", LocalEstimates(relation, weighted, prior, False)
    if "role" in learned:
        for name in ("role", "role, curved"):
            yield name, Role(learned["role relations"], learned["role scale"], name != "role", learned[name])
        yield "role traits", RoleTraits(learned["role relations"])
    if "attributes" in learned:
        encoder = AttributeEncoder(*(learned["attribute recipe"][key] for key in ("numbers", "levels", "matrix")))
        space = AttributeSpace(encoder, learned.get("attribute directions"))
        for name in filter(learned.__contains__, DESIGNS):
            centres = learned["attribute landmarks"] if DESIGNS[name] == "curved" else None
            yield name, AttributeRegression(space, DESIGNS[name], learned[name], centres, learned[f"scale: {name}"])
        if (name := "attributes, wide") in learned:
            yield name, WideRegression(space, learned[name], learned[f"scale: {name}"])
        yield "attribute values", AttributeValues(space)

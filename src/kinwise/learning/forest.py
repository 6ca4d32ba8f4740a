"""Grown gradient-boosted trees, as XGBoost saves them."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from kinwise.errors import InputError
from kinwise.storage.records import record


@record("forest")
@dataclass(frozen=True, eq=False)
class Forest:
    """`columns` are the stable ids of its inputs, in order."""

    trees: bytes
    columns: list[str]

    def __post_init__(self) -> None:
        """XGBoost follows a file's node and column numbers unchecked, so they are checked here."""
        shape, model = self.learner["learner_model_param"], self.learner["gradient_booster"]["model"]
        outputs = max(int(shape["num_class"]), int(shape.get("num_target", 1)))
        if not (
            int(shape["num_feature"]) == len(self.columns)
            and all(_is_tree(tree, len(self.columns)) for tree in model["trees"])
            and all(0 <= output < outputs for output in model["tree_info"])
            and [tree["id"] for tree in model["trees"]] == list(range(len(model["trees"])))
        ):
            raise ValueError("its trees are damaged")

    def __reduce__(self) -> tuple[type, tuple[bytes, list[str]]]:
        return Forest, (self.trees, self.columns)

    @classmethod
    def of(cls, booster: Any, columns: list[str]) -> "Forest":
        return cls(bytes(booster.save_raw("json")), columns)

    @cached_property
    def learner(self) -> Any:
        return json.loads(self.trees)["learner"]

    @cached_property
    def _booster(self) -> Any:
        import xgboost

        try:
            return xgboost.Booster({"nthread": 1}, model_file=bytearray(self.trees))
        except xgboost.core.XGBoostError as error:
            raise InputError("The model's trees cannot be read.") from error

    def margins(self, x: np.ndarray) -> np.ndarray:
        return np.asarray(self._booster.inplace_predict(x, predict_type="margin"))

    def contributions(self, x: np.ndarray) -> np.ndarray:
        """`margins`, split over the columns and a last, constant one by TreeSHAP (Lundberg et al., 2020)."""
        import xgboost

        return np.asarray(self._booster.predict(xgboost.DMatrix(x, nthread=1), pred_contribs=True))


def _is_tree(tree: dict[str, Any], columns: int) -> bool:
    nodes = list(zip(tree["left_children"], tree["right_children"], tree["split_indices"], strict=True))
    inner = [(node, *split) for node, split in enumerate(nodes) if split[0] != -1]
    # Pruning leaves nodes behind that no other points to, which is harmless.
    return (
        len({child for _, left, right, _ in inner for child in (left, right)}) == 2 * len(inner)
        and all(node < a < len(nodes) and node < b < len(nodes) and 0 <= at < columns for node, a, b, at in inner)
        and not any(tree["split_type"])
    )

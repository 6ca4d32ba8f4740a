"""Grown gradient-boosted trees, as XGBoost saves them."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from kinwise.errors import InputError
from kinwise.storage.records import record

_ROOTS_PARENT = 2**31 - 1


class Tree(NamedTuple):
    """An entry for each node, with every pair of children in the order of their parents."""

    left: np.ndarray  # the child for values below the cut, or -1 in a leaf; the other child comes next
    column: np.ndarray
    cut: np.ndarray  # or a leaf's value
    missing_left: np.ndarray
    gain: np.ndarray
    cover: np.ndarray  # the summed curvature of its rows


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

    @classmethod
    def of_trees(cls, trees: Sequence[Tree], outputs: int, columns: list[str]) -> "Forest":
        """From trees that take the outputs in turn."""
        model = {
            "gbtree_model_param": {"num_parallel_tree": "1", "num_trees": str(len(trees))},
            "iteration_indptr": list(range(0, len(trees) + 1, outputs)),
            "tree_info": [number % outputs for number in range(len(trees))],
            "trees": [_as_saved(tree, len(columns)) | {"id": number} for number, tree in enumerate(trees)],
        }
        shape = {"base_score": 0, "num_class": 0, "num_feature": len(columns), "num_target": outputs}
        learner = {
            "attributes": {},
            "gradient_booster": {"model": model, "name": "gbtree"},
            "learner_model_param": {name: str(value) for name, value in shape.items()},
            "objective": {"name": "reg:squarederror", "reg_loss_param": {"scale_pos_weight": "1"}},
        }
        return cls(json.dumps({"learner": learner, "version": [3, 1, 0]}, separators=(",", ":")).encode(), columns)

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


def _as_saved(tree: Tree, columns: int) -> dict[str, Any]:
    left, cuts = tree.left.tolist(), tree.cut.astype(np.float32).tolist()
    return {
        "left_children": left,
        "right_children": [child + (child >= 0) for child in left],
        "parents": [_ROOTS_PARENT, *(node for node, child in enumerate(left) if child >= 0 for _ in range(2))],
        "split_indices": tree.column.tolist(),
        "split_conditions": cuts,
        "split_type": [0] * len(left),
        "default_left": tree.missing_left.tolist(),
        "base_weights": [0.0] * len(left),
        "loss_changes": tree.gain.tolist(),
        "sum_hessian": tree.cover.tolist(),
        **{f"categories{part}": [] for part in ("", "_nodes", "_segments", "_sizes")},
        "tree_param": {"num_feature": str(columns), "num_nodes": str(len(left)), "size_leaf_vector": "1"},
    }


def _is_tree(tree: dict[str, Any], columns: int) -> bool:
    nodes = list(zip(tree["left_children"], tree["right_children"], tree["split_indices"], strict=True))
    inner = [(node, *split) for node, split in enumerate(nodes) if split[0] != -1]
    # Pruning leaves nodes behind that no other points to, which is harmless.
    return (
        len({child for _, *children, _ in inner for child in children}) == 2 * len(inner)
        and all(node < a < len(nodes) and node < b < len(nodes) and 0 <= at < columns for node, a, b, at in inner)
        and not any(tree["split_type"])
    )

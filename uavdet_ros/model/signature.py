"""The names and shapes of a graph's inputs and outputs."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import onnx

INPUT = "images"
STORED_OUTPUTS = ("boxes", "scores", "classes")


def map_names(levels: int) -> list[str]:
    """Return the outputs of a graph that ends at its heads' maps, as `to_levels` takes them."""
    return [f"{kind}_{level}" for level in range(levels) for kind in ("best", "logits", "codes")]


def dimensions(value: onnx.ValueInfoProto) -> list[int]:
    """Return a tensor's shape, with 0 for each dynamic dimension."""
    return [max(dimension.dim_value, 0) for dimension in value.type.tensor_type.shape.dim]


def opset(model: onnx.ModelProto) -> int:
    versions = (entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx"))
    return max(versions, default=0)

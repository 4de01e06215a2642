"""The model file: one ONNX graph, described by versioned JSON in one metadata entry.

docs/model-file.md specifies the format. `onnx` is imported only when a file is read.
"""

from __future__ import annotations

import hashlib
import json
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from uavdet_ros.errors import UavdetError, one_line
from uavdet_ros.model.probe import KnownBoxes
from uavdet_ros.model.signature import INPUT, STORED_OUTPUTS, dimensions
from uavdet_ros.perception.decoding import Head
from uavdet_ros.perception.model_info import ModelInfo, within
from uavdet_ros.perception.tiling import InputShape

if TYPE_CHECKING:
    import onnx

METADATA_KEY = "uavdet"
FORMAT_VERSION = 1
MAX_FILE_BYTES = 2**30
_STORED_FIELDS = [entry.name for entry in fields(ModelInfo) if entry.name != "head"]
_UNSEALED = b"0" * 64  # stands for the file's hash while that is taken
_REMEDY = "copy or export it again"


@dataclass(frozen=True, eq=False)
class ModelFile:
    path: Path
    sha256: str
    info: ModelInfo
    graph: onnx.ModelProto = field(repr=False)  # cut off at the heads' maps
    stored_boxes: KnownBoxes | None  # None in an Ultralytics export

    @classmethod
    def load(cls, path: Path | str) -> ModelFile:
        """Read and check a uavdet model, or an Ultralytics ONNX export."""
        from uavdet_ros.model import ultralytics_export
        from uavdet_ros.model.heads import cut_at_maps

        path = Path(path).expanduser().absolute()
        content = _read(path)
        try:
            graph, boxes = _parse(content), None
            metadata = {entry.key: entry.value for entry in graph.metadata_props}
            if METADATA_KEY in metadata:
                info, boxes = _read_description(metadata[METADATA_KEY], graph, content)
                _check_signature(graph)
                box_channels = cut_at_maps(graph, len(info.class_names))
                info = replace(info, head=Head.of_uavdet(box_channels, info.nms_iou is not None))
            else:
                info = ultralytics_export.adapt(graph, metadata)
        except UavdetError as error:
            raise UavdetError(f"cannot use the model {path}: {error}") from error
        del graph.metadata_props[:]
        return cls(path, hashlib.sha256(content).hexdigest(), info, graph, boxes)

    def known_boxes(self, run: Callable[[onnx.ModelProto, dict[str, Any]], Any]) -> KnownBoxes:
        """Return boxes from the file's own decoding. `run` computes them if none is stored."""
        from uavdet_ros.model.ultralytics_export import own_boxes

        return self.stored_boxes or own_boxes(_parse(_read(self.path)), self.info, run)

    @property
    def fixed_shape(self) -> tuple[int, int] | None:
        """The only (height, width) that the graph takes, if it is not dynamic."""
        _, height, width, _ = dimensions(self.graph.graph.input[0])
        return (height, width) if height and width else None

    def fitted(self, shape: InputShape) -> InputShape:
        """Return a shape with each dimension that the graph fixes put in."""
        batch = dimensions(self.graph.graph.input[0])[0] or shape.batch
        return InputShape(*(self.fixed_shape or shape[:2]), batch)


def serialise(graph: onnx.ModelProto, info: ModelInfo, boxes: KnownBoxes) -> bytes:
    """Return the content of a model file. The description is added to `graph`."""
    _check_signature(graph)
    description = {
        "format": FORMAT_VERSION,
        **{name: getattr(info, name) for name in _STORED_FIELDS},
        "int8_ranges": dict(info.int8_ranges),
        "weights_sha256": _weights_sha256(graph),
        "probe": boxes.to_json(),
        "file_sha256": _UNSEALED.decode(),
    }
    graph.metadata_props.add(key=METADATA_KEY, value=json.dumps(description, separators=(",", ":")))
    content: bytes = graph.SerializeToString()
    before, _, after = content.rpartition(_UNSEALED)
    return before + hashlib.sha256(content).hexdigest().encode() + after


def _check_signature(graph: onnx.ModelProto) -> None:
    from onnx import TensorProto

    expected = [
        (INPUT, TensorProto.UINT8, 4),
        *zip(
            STORED_OUTPUTS,
            (TensorProto.FLOAT, TensorProto.FLOAT, TensorProto.INT32),
            (3, 2, 2),
            strict=True,
        ),
    ]
    found = [
        (value.name, value.type.tensor_type.elem_type, len(dimensions(value)))
        for value in (*graph.graph.input, *graph.graph.output)
    ]
    if found != expected:
        raise UavdetError(
            "its graph must take uint8 images (N,H,W,3) and give float32 boxes (N,K,4), float32 "
            "scores (N,K) and int32 classes (N,K); export it again with `uavdet-train export`"
        )


def _read(path: Path) -> bytes:
    if path.suffix in (".pt", ".pth", ".safetensors", ".engine", ".plan"):
        raise UavdetError(f"the model {path} is not an ONNX file; export it to ONNX and give that")
    if not path.is_file():
        raise UavdetError(f"there is no model file at {path}; give the path of an .onnx file")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise UavdetError(f"the model {path} is over the limit of 1 GiB; give a smaller one")
    try:
        return path.read_bytes()
    except OSError as error:
        raise UavdetError(f"cannot read the model {path}: {error.strerror}") from error


def _parse(content: bytes) -> onnx.ModelProto:
    import onnx
    from google.protobuf.message import DecodeError  # type: ignore[import-untyped]

    corrupt = "it is corrupt or not ONNX; copy or export it again"
    try:
        graph = onnx.load_model_from_string(content)
    except (DecodeError, UnicodeDecodeError) as error:
        raise UavdetError(corrupt) from error
    if not (graph.graph.node and graph.graph.input and graph.opset_import):
        raise UavdetError(corrupt)
    # Such a reference would make a runtime open whatever file it names.
    if any(tensor.data_location == tensor.EXTERNAL for tensor in _tensors(graph)):
        raise UavdetError("it keeps weights in other files; export it as a single file")
    return graph


def _tensors(message: Any) -> Iterator[onnx.TensorProto]:
    """Yield every tensor in a message: initializers and attributes, at any depth."""
    kind = message.DESCRIPTOR.name
    if kind == "TensorProto":
        yield message
    elif kind != "ValueInfoProto":
        for descriptor, value in message.ListFields():
            if descriptor.message_type is not None:
                for child in [value] if hasattr(value, "ListFields") else value:
                    yield from _tensors(child)


def _weights_sha256(graph: onnx.ModelProto) -> str:
    from onnx.numpy_helper import to_array

    digest = hashlib.sha256()
    for tensor in graph.graph.initializer:
        digest.update(to_array(tensor).tobytes())
    return digest.hexdigest()


def _is_whole(content: bytes, digest: str) -> bool:
    before, _, after = content.rpartition(digest.encode())
    return hashlib.sha256(before + _UNSEALED + after).hexdigest() == digest


def _read_description(
    text: str, graph: onnx.ModelProto, content: bytes
) -> tuple[ModelInfo, KnownBoxes]:
    try:
        stored = json.loads(text)
        version = stored["format"]
        if not within(version, int, 1, math.inf):
            raise ValueError(f"format {version!r:.20}")
        if version > FORMAT_VERSION:
            raise UavdetError(
                f"it has format {version}, and this uavdet reads up to {FORMAT_VERSION}; "
                "update uavdet"
            )
        if "file_sha256" in stored:
            if not _is_whole(content, stored["file_sha256"]):
                raise UavdetError(f"it has changed since it was exported; {_REMEDY}")
        elif stored["weights_sha256"] != _weights_sha256(graph):
            raise UavdetError(f"its weights have changed since it was exported; {_REMEDY}")
        stored.setdefault("int8_loss_ap", None)
        values = {name: stored[name] for name in _STORED_FIELDS}
        boxes = KnownBoxes.from_json(stored["probe"])
    except KeyError as error:
        raise UavdetError(f"its description lacks {error}; {_REMEDY}") from error
    except Exception as error:
        if isinstance(error, UavdetError):
            raise
        # JSON, base64, NumPy and OpenCV each reject damaged values in their own way.
        raise UavdetError(f"its description is corrupt ({one_line(error)}); {_REMEDY}") from error
    try:
        return ModelInfo(**values), boxes
    except UavdetError as error:
        raise UavdetError(f"{error}; {_REMEDY}") from error

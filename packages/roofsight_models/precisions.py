"""Faster forms of a float32 graph. Only the networks change: what reads them stays exact."""

import logging
import tempfile
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import onnx
from numpy.typing import NDArray
from onnxruntime import quantization
from onnxruntime.transformers.float16 import convert_float_to_float16

Batch = Mapping[str, NDArray[Any]]


def int8_forms(graph: bytes, batches: Sequence[Batch]) -> Iterator[bytes]:
    """The fastest form first, then ones that leave those that err most in float32: the early
    layers, and any convolutions beside linear layers.

    Scales are fixed here, from ``batches``, so that no answer depends on the rest of its batch.
    """
    model = onnx.load_from_string(graph)
    layers = _integer_layers(model.graph)
    safer = [node for node in layers if node.op_type == "MatMul"] or layers
    for chosen in (layers, safer[len(safer) // 10 :], safer[len(safer) // 3 :]) if layers else ():
        logging.disable(logging.WARNING)  # The quantiser advises on the root logger.
        try:
            with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
                onnx.save(model, source := Path(folder, "float32.onnx"))
                quantization.quantize_static(
                    source,
                    out := Path(folder, "int8.onnx"),
                    _Feed(batches),
                    op_types_to_quantize=sorted({node.op_type for node in chosen}),
                    nodes_to_quantize=[node.name for node in chosen],
                    per_channel=True,
                    activation_type=quantization.QuantType.QUInt8,
                    extra_options={"OpTypesToExcludeOutputQuantization": ["MatMul"]},
                )
                content = out.read_bytes()
        finally:
            logging.disable(logging.NOTSET)
        yield content


def float16_forms(graph: bytes) -> Iterator[bytes]:
    model = onnx.load_from_string(graph)
    if inner := {node.name for node in _network_nodes(model.graph)}:
        exact = [node.name for node in model.graph.node if node.name not in inner]
        with warnings.catch_warnings(action="ignore"):
            half = convert_float_to_float16(model, keep_io_types=True, node_block_list=exact)
        yield bytes(half.SerializeToString())


class _Feed(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, batches: Sequence[Batch]) -> None:
        self._batches = iter(batches)

    def get_next(self) -> Batch | None:
        return next(self._batches, None)


def _network_nodes(graph: Any) -> list[Any]:
    """From the first convolution on, as far as the last layer that works on a grid or on tokens."""
    ranks = {each.name: len(each.type.tensor_type.shape.dim) for each in graph.value_info}
    reached: set[str] = set()
    nodes = []
    for node in graph.node:
        follows = any(name in reached and ranks.get(name, 0) > 2 for name in node.input)
        if node.op_type == "Conv" or follows:
            reached.update(node.output)
            nodes.append(node)
    return nodes


def _integer_layers(graph: Any) -> list[Any]:
    """Those that gain from integers: linear layers, and chains of convolutions and ReLUs.

    Any other layer would spend more on converting its input and output than it saves.
    """
    nodes, weights = _network_nodes(graph), {each.name for each in graph.initializer}
    rectified: set[str] = set()
    chosen = []
    for node in reversed(nodes):
        is_linear = node.op_type == "MatMul" and node.input[1] in weights
        is_dense = all(each.i == 1 for each in node.attribute if each.name == "group")
        is_chained = node.op_type in ("Add", "Conv") and is_dense and node.output[0] in rectified
        if is_linear or is_chained or node.op_type in ("Relu", "MaxPool"):
            chosen.append(node)
            if node.op_type in ("Relu", "Add"):
                rectified.update(node.input)
    return chosen[::-1]

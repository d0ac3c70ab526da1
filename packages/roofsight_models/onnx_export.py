"""Turn a network into one ONNX file that holds nothing of the machine that made it."""

import logging
import warnings
from collections.abc import Mapping
from typing import Any

import torch
from numpy.typing import NDArray
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from torch import nn


def to_onnx(network: nn.Module, examples: Mapping[str, NDArray[Any]], outputs: list[str]) -> bytes:
    """A graph from the named inputs to the named outputs, for batches of any size."""
    batch = torch.export.Dim("batch")
    for name in ("torch.onnx", "onnxscript", "onnx_ir"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network.eval(),
            tuple(map(torch.from_numpy, examples.values())),
            input_names=list(examples),
            output_names=outputs,
            dynamic_shapes=(tuple({0: batch} for _ in examples),),
            opset_version=20,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    ClearMetadataAndDocStringPass()(program.model)  # The exporter records source paths there.
    return bytes(program.model_proto.SerializeToString())


@torch.no_grad()
def in_torch(network: nn.Module, inputs: Mapping[str, NDArray[Any]]) -> NDArray[Any]:
    """Its first output, for a graph to be held against."""
    return network.eval()(*map(torch.from_numpy, inputs.values()))[0].numpy()  # type: ignore[no-any-return]

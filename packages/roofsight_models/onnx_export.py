"""Turn a network into one ONNX file that holds nothing of the machine that made it."""

import logging
import warnings

import numpy as np
import torch
from numpy.typing import NDArray
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from torch import nn


def to_onnx(network: nn.Module, example: NDArray[np.uint8]) -> bytes:
    """A graph from ``image`` to ``probabilities``, for batches of any size."""
    for name in ("torch.onnx", "onnxscript", "onnx_ir"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network.eval(),
            (torch.from_numpy(example),),
            input_names=["image"],
            output_names=["probabilities"],
            dynamic_shapes=({0: torch.export.Dim("batch")},),
            opset_version=20,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    ClearMetadataAndDocStringPass()(program.model)  # The exporter records source paths there.
    return bytes(program.model_proto.SerializeToString())

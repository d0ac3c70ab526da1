"""Run a graph with ONNX Runtime, on CUDA or the CPU."""

import ctypes
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnxruntime as ort
from numpy.typing import NDArray

from roofsight_core.errors import InputError
from roofsight_core.machine import core_count
from roofsight_core.progress import note
from roofsight_geo.reading import input_shapes
from roofsight_geo.views import View
from roofsight_serving.bundle import Bundle
from roofsight_serving.manifest import CLASSIFIER, FLOAT32

_CUDA, _CPU = "CUDAExecutionProvider", "CPUExecutionProvider"
_SELF_TEST_TOLERANCE = 0.02


@dataclass(frozen=True)
class Network:
    session: Any
    device: str

    @property
    def batch(self) -> int:
        return 256 if self.device == "cuda" else 32

    def __call__(self, inputs: Mapping[str, NDArray[Any]]) -> NDArray[np.float32]:
        wanted = {each.name: inputs[each.name] for each in self.session.get_inputs()}
        return np.asarray(self.session.run(None, wanted)[0])


def load_network(bundle: Bundle, device: str) -> Network:
    """Start the bundle's graph, and prove that it answers here as it did where it was made."""
    network = start_network(bundle.graph(CLASSIFIER, FLOAT32), device)
    answers = network(self_test_inputs(bundle.manifest.inputs.views))
    if not np.allclose(answers, bundle.manifest.self_test, rtol=0, atol=_SELF_TEST_TOLERANCE):
        raise InputError(
            f"{bundle.folder} fails its self-test on this machine's {network.device.upper()}. "
            "Try --device cpu, or reinstall ONNX Runtime."
        )
    return network


def start_network(graph: bytes, device: str) -> Network:
    if device not in ("auto", "cpu", "cuda"):
        raise InputError(f"--device is auto, cpu or cuda, not '{device}'.")
    options = ort.SessionOptions()
    options.log_severity_level = 3
    options.intra_op_num_threads = core_count()
    # Idle network threads would otherwise spin on the cores that cut the next batch.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    cause = "no CUDA GPU was found"
    if device != "cpu" and _has_gpu():
        cause = "this ONNX Runtime cannot use the GPU (it needs onnxruntime-gpu, CUDA and cuDNN)"
        if _CUDA in ort.get_available_providers():
            ort.preload_dlls()
            cuda = (_CUDA, {"cudnn_conv_algo_search": "HEURISTIC", "use_tf32": "0"})
            session = ort.InferenceSession(graph, options, [cuda, _CPU])
            if _CUDA in session.get_providers():  # It falls back to the CPU without a word.
                return Network(session, "cuda")
        if device == "auto":
            note(f"Scoring on the CPU: {cause}.")
    if device == "cuda":
        raise InputError(f"--device cuda was asked for, but {cause}. Use --device cpu or auto.")
    return Network(ort.InferenceSession(graph, options, [_CPU]), "cpu")


def self_test_inputs(views: Sequence[View]) -> dict[str, NDArray[Any]]:
    """Checks with grain. ``RandomState`` gives the same numbers in every NumPy."""
    random, inputs = np.random.RandomState(0), {}
    for name, (shape, dtype) in input_shapes(views).items():
        if len(shape) == 3:
            square = np.arange(shape[0]) * 4 // shape[0]
            checks = random.randint(0, 224, (4, 4, 4, shape[2]), np.int32)[:, square][:, :, square]
            values = checks + random.randint(0, 32, checks.shape, np.int32)
            inputs[name] = (values if dtype == np.uint8 else values / 32).astype(dtype)
        else:
            inputs[name] = (random.rand(4, *shape) if shape else np.array([1, 1, 1, 0])).astype(
                dtype
            )
    return inputs


def _has_gpu() -> bool:
    """Ask the driver, since ONNX Runtime lists CUDA whether or not there is a GPU."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    count = ctypes.c_int()
    found = driver.cuInit(0) == 0 and driver.cuDeviceGetCount(ctypes.byref(count)) == 0
    return bool(found and count.value > 0)

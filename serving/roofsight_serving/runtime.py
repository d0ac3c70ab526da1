"""Run a graph with ONNX Runtime, in the fastest precision that proves itself on this machine."""

import threading
from collections.abc import Mapping
from typing import Any

import numpy as np
import onnxruntime as ort
from numpy.typing import NDArray

from roofsight_core.errors import InputError
from roofsight_core.progress import note
from roofsight_core.threads import ahead, slices
from roofsight_geo.spectra import SPECTRA
from roofsight_serving.bundle import Bundle
from roofsight_serving.devices import CPU, CUDA, NoCuda, choose_device
from roofsight_serving.manifest import FLOAT16, FLOAT32, INT8, PROBABILITIES, Manifest
from roofsight_serving.self_test import agrees, answers_of, self_test_inputs

Arrays = dict[str, NDArray[Any]]

_FASTER = {CPU: INT8, CUDA: FLOAT16}
_BATCH_PIXELS = {CPU: 4 * 224**2, CUDA: 256 * 224**2}
_MOST_IN_BATCH = {CPU: 16, CUDA: 256}
_RUNS_ON_A_GPU, _PIXELS_FOR_A_CHIP = 3, 16


class Network:
    """Any number of threads may call it. On a CPU each call keeps to its own thread."""

    def __init__(self, graph: bytes, device: str, precision: str = FLOAT32, gpu: int = 0) -> None:
        self.device, self.precision = device, precision
        self._session = _start(graph, device, precision, gpu)
        inputs = self._session.get_inputs()
        self._inputs = [each.name for each in inputs]
        self._outputs = {each.name: each.shape[1:] for each in self._session.get_outputs()}
        pixels = max((e.shape[1] * e.shape[2] for e in inputs if len(e.shape) == 4), default=1)
        self.batch = int(np.clip(_BATCH_PIXELS[device] // pixels, 1, _MOST_IN_BATCH[device]))
        if SPECTRA in self._inputs:
            self.batch *= _PIXELS_FOR_A_CHIP
        if len(self._outputs[PROBABILITIES]) > 1:  # A window of ground is work enough by itself.
            self.batch = 1
        # A few runs at once overlap their copies with each other's work. More only take memory.
        self._turns = threading.Semaphore(_RUNS_ON_A_GPU if device == CUDA else 2**16)

    def __call__(self, inputs: Mapping[str, NDArray[Any]]) -> Arrays:
        """Batches are all of one size, so that no answer depends on its neighbours."""
        count = len(inputs[self._inputs[0]])
        outputs = {n: np.empty((count, *shape), np.float32) for n, shape in self._outputs.items()}
        for rows in slices(count, self.batch):
            feed = {name: _filled(inputs[name][rows], self.batch) for name in self._inputs}
            with self._turns:
                answers = self._session.run(None, feed)
            for output, answer in zip(outputs.values(), answers, strict=True):
                output[rows] = answer[: count - rows.start]
        return outputs

    def on_all_cores(self, inputs: Mapping[str, NDArray[Any]]) -> Arrays:
        every = slices(max(len(inputs[self._inputs[0]]), 1), self.batch)
        return joined(
            list(ahead(lambda rows: self({n: a[rows] for n, a in inputs.items()}), every))
        )

    def close(self) -> None:
        """Free its weights and buffers. It cannot be called after this."""
        del self._session


def joined(parts: list[Arrays]) -> Arrays:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def precisions_for(manifest: Manifest, device: str, wanted: str) -> list[str]:
    """Those to try, in order."""
    if wanted not in ("auto", FLOAT32):
        raise InputError(f"--precision is auto or float32, not '{wanted}'.")
    faster = _FASTER[device]
    return [faster, FLOAT32] if wanted == "auto" and faster in manifest.precisions else [FLOAT32]


def proven_network(
    manifest: Manifest, graph: bytes, device: str, precision: str, gpu: int = 0
) -> Network | None:
    """The network, if it answers here as it did where it was made."""
    try:
        network = Network(graph, device, precision, gpu)
        answers = answers_of(network(self_test_inputs(manifest.inputs)))
    except NoCuda:
        raise
    except Exception:  # ONNX Runtime's errors share no base class.
        return None
    expected = manifest.precisions[precision].self_test or manifest.self_test
    return network if agrees(answers, expected, precision == FLOAT32) else None


def load_network(bundle: Bundle, device: str, precision: str = "auto") -> Network:
    bundle.verify()
    manifest, chosen = bundle.manifest, choose_device(device)
    try:
        for each in precisions_for(manifest, chosen, precision):
            graph = bundle.graph(manifest.graph_name, each)
            if network := proven_network(manifest, graph, chosen, each):
                return network
            if each != FLOAT32:
                note(f"Scoring in float32: {each} fails its self-test on this machine.")
    except NoCuda as fault:
        if device == CUDA:
            raise
        note(f"Scoring on the CPU: {fault.cause}.")
        return load_network(bundle, CPU, precision)
    raise InputError(
        f"{bundle.folder} fails its self-test on this machine's {chosen.upper()}. "
        "Try --device cpu, or reinstall ONNX Runtime."
    )


def _filled(array: NDArray[Any], size: int) -> NDArray[Any]:
    return array if len(array) == size else array[np.arange(size) % len(array)]


def _start(graph: bytes, device: str, precision: str, gpu: int) -> Any:
    options = ort.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False  # It holds a second set of buffers, and gains no time.
    options.add_session_config_entry("session.load_model_format", "ONNX")
    # Without this, sums of int8 products saturate on CPUs that lack VNNI.
    options.add_session_config_entry("session.x64quantprecision", "1")
    if device == CPU:
        return ort.InferenceSession(graph, options, ["CPUExecutionProvider"])
    provider = "CUDAExecutionProvider"
    if provider in ort.get_available_providers():
        ort.preload_dlls()
        settings = {"device_id": str(gpu), "cudnn_conv_algo_search": "HEURISTIC", "use_tf32": "0"}
        if precision == FLOAT16:
            settings |= {"prefer_nhwc": "1", "fuse_conv_bias": "1"}
        session = ort.InferenceSession(
            graph, options, [(provider, settings), "CPUExecutionProvider"]
        )
        if provider in session.get_providers():  # It falls back to the CPU without a word.
            return session
    raise NoCuda("this ONNX Runtime cannot use the GPU (it needs onnxruntime-gpu, CUDA and cuDNN)")

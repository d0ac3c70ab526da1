"""The baseline: the scoring loop that a capable user would write.

A torch DataLoader, one rasterio window for each building, and ResNet50 at 224 px in batches: in
float32 on a CPU, and in float16 channels-last on a GPU. It prints its best rate over batch sizes
and worker counts. Its start-up is not counted, which is to its advantage.
"""

import argparse
import json
import time
from pathlib import Path

import cv2
import geopandas as gpd
import numpy as np
import rasterio
import timm
import torch
from rasterio.windows import Window, from_bounds
from torch.utils.data import DataLoader, Dataset

from roofsight_core.machine import core_count


class Windows(Dataset):
    def __init__(self, image: Path, bounds: np.ndarray) -> None:
        self.image, self.bounds, self.dataset = image, bounds, None

    def __len__(self) -> int:
        return len(self.bounds)

    def __getitem__(self, index: int) -> torch.Tensor:
        self.dataset = self.dataset or rasterio.open(self.image)
        window = from_bounds(*self.bounds[index], self.dataset.transform)
        window = window.intersection(Window(0, 0, self.dataset.width, self.dataset.height))
        chip = cv2.resize(np.moveaxis(self.dataset.read(window=window), 0, -1), (224, 224))
        return torch.from_numpy(chip).permute(2, 0, 1)


@torch.inference_mode()
def rate(network: torch.nn.Module, windows: Windows, batch: int, workers: int) -> float:
    weight = next(network.parameters())
    loader = DataLoader(windows, batch, num_workers=workers, pin_memory=weight.is_cuda)
    started = None
    for chips in loader:
        pixels = (chips.to(weight.device, weight.dtype) / 255 - 0.45) / 0.225
        if weight.is_cuda:
            pixels = pixels.contiguous(memory_format=torch.channels_last)
        network(pixels).softmax(dim=1).cpu()
        started = started or time.perf_counter()
    return (len(windows) - batch) / (time.perf_counter() - started)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image", type=Path)
    parser.add_argument("footprints", type=Path)
    arguments = parser.parse_args()
    bounds = gpd.read_file(arguments.footprints).bounds.to_numpy()
    network = timm.create_model("resnet50", num_classes=2).eval()  # Weights do not change the time.
    settings, trial = [(batch, workers) for batch in (2, 4, 8, 16) for workers in (0, 1)], 96
    if torch.cuda.is_available():
        network.to("cuda", torch.float16, memory_format=torch.channels_last)
        settings, trial = [(batch, core_count()) for batch in (128, 256, 512)], 10_000
    best = max(
        settings, key=lambda pair: rate(network, Windows(arguments.image, bounds[:trial]), *pair)
    )
    timed = Windows(arguments.image, bounds[: 6 * trial])
    result = {"rate": rate(network, timed, *best), "buildings": len(timed)}
    print(json.dumps(result | {"batch": best[0], "workers": best[1]}))


if __name__ == "__main__":
    main()

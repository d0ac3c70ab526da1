"""The baseline for a segmenter: a float32 torch sliding window with the VGG16 U-Net.

It reads 512 px windows with no overlap and makes no polygons, and its start-up is not counted, all
of which is to its advantage. It prints pixels a second.
"""

import argparse
import time

import rasterio
import segmentation_models_pytorch as smp
import torch
from rasterio.windows import Window

SIDE = 512


@torch.inference_mode()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image")
    device = "cuda" if torch.cuda.is_available() else "cpu"
    network = smp.Unet("vgg16", encoder_weights=None, classes=2).eval().to(device)
    count = 400 if device == "cuda" else 12
    with rasterio.open(parser.parse_args().image) as dataset:
        for number in range(count + 1):
            if number == 1:
                started = time.perf_counter()
            row, column = divmod(number, dataset.width // SIDE)
            window = Window(column * SIDE, row * SIDE % (dataset.height - SIDE), SIDE, SIDE)
            pixels = torch.from_numpy(dataset.read(window=window)).to(device)[None] / 255
            network((pixels - 0.45) / 0.225).argmax(dim=1).cpu()
    print(count * SIDE**2 / (time.perf_counter() - started))


if __name__ == "__main__":
    main()

"""Does the default model know when it is wrong? Calibration and drift on banepa's folds."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import rasterio

import roofsight
from benchmarks.accuracy import datasets
from benchmarks.commands import hardware
from benchmarks.folds import pooled_folds, with_folds
from benchmarks.town import load_town
from roofsight_metrics.calibration import calibration_error
from roofsight_serving.bundle import open_bundle

CHANGES = {
    "red and blue swapped": lambda pixels: pixels[::-1],
    "red and green swapped": lambda pixels: pixels[[1, 0, 2]],
    "blank": lambda pixels: np.full_like(pixels, 128),
    "a quarter darker": lambda pixels: pixels * 0.75,
    "hazy": lambda pixels: pixels * 0.8 + 40,
    "warmer": lambda pixels: pixels * np.reshape((1.07, 1, 0.93), (3, 1, 1)),
}


def outcome(bundle: Path, footprints: object, image: object) -> str:
    try:
        status = roofsight.score(bundle, footprints=footprints, image=image).roof_status
    except roofsight.GateError as refusal:
        return f"refused: {str(refusal)[:130]}"
    return f"passed, {np.mean(status == 'unfamiliar'):.1%} unfamiliar"


def measure(folder: Path) -> None:
    banepa, graphs = datasets()["banepa"], datasets()["roof-graphs"]
    pooled, roofs = pooled_folds(banepa, folder, ["fast"])["fast"], with_folds(banepa)
    rows, truth = pooled.inventory, roofs.material[pooled.inventory.index]
    right, ok = (rows.material_pred == truth).to_numpy(bool), rows.roof_status == "ok"
    print(
        f"{hardware()}\nmacro F1 {pooled.scores.macro_f1}, `train` {pooled.train_seconds}\n"
        f"calibration error {calibration_error(rows.material_conf.to_numpy(), right):.3f}\n"
        f"ok: {ok.mean():.1%} of the rows, {right[ok].mean():.1%} right\n"
        f"{rows.roof_status.value_counts().to_dict()}"
    )
    town, images = load_town(folder), {}
    for name, change in CHANGES.items():
        images[name], (_, height, width) = folder / f"{name}.tif", town.pixels.shape
        place = (town.footprints.crs, town.transform, "uint8")
        with rasterio.open(images[name], "w", "GTiff", width, height, 3, *place) as out:
            out.write(change(town.pixels).clip(0, 255).astype(np.uint8))
    for fold, held_out in roofs.groupby("fold"):
        manifest = open_bundle(bundle := folder / f"{fold}-fast").manifest
        print(f"fold {fold}: {list(manifest.precisions)}, {manifest.targets[0].promise}")
        print(f"  roof-graphs: {outcome(bundle, graphs.labels, graphs.rasters[1])}")
        for name, image in images.items():
            print(f"  {name}: {outcome(bundle, held_out[['geometry']], image)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, help="a new folder for the bundles and inventories")
    with tempfile.TemporaryDirectory() as scratch:
        (folder := parser.parse_args().keep or Path(scratch)).mkdir(exist_ok=True)
        measure(folder)


if __name__ == "__main__":
    main()

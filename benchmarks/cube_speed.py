"""Time `score` on a synthetic cube of the paper's size, beside Spectral Python and an all-band SVC."""

import tempfile
import time
from pathlib import Path

import geopandas as gpd
import numpy as np
import spectral
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks.commands import hardware, roofsight
from roofsight_demo.cube import spectrum

ROWS, COLUMNS, CLASSES, PIXELS_EACH, ROOF_PX = 8200, 500, 15, 634, 10
WAVELENGTHS = np.concatenate(
    [np.linspace(*each) for each in ((410, 1330, 162), (1470, 1780, 50), (1970, 2440, 91))]
)
_BASELINE_ROWS = 60


def write_cube(path: Path) -> np.ndarray:
    """Squares of 15 materials that vary from roof to roof. It returns each square's material."""
    random = np.random.default_rng(0)
    dips = random.uniform((450, 60, 0.05), (2400, 300, 0.3), (CLASSES + 8, 3, 3))
    shapes = np.array([spectrum(1, each, WAVELENGTHS) for each in dips], np.float32)
    kinds = random.integers(CLASSES, size=(ROWS // ROOF_PX, COLUMNS // ROOF_PX))
    header = {
        "wavelength": list(WAVELENGTHS),
        "map info": "{UTM, 1, 1, 640000, 5890000, 1, 1, 34, North, WGS-84}",
    }
    form = {"shape": (ROWS, COLUMNS, len(WAVELENGTHS)), "dtype": np.int16, "interleave": "bsq"}
    pixels = spectral.envi.create_image(str(path), header, **form).open_memmap(
        interleave="source", writable=True
    )
    ageing = random.normal(0, 0.25, (*kinds.shape, 8)).astype(np.float32) @ (shapes[CLASSES:] - 1)
    roofs = (shapes[kinds] + ageing).clip(0.1) * random.uniform(1500, 4000, (*kinds.shape, 1))
    noise = random.normal(0, 60, (2 * ROWS, COLUMNS)).astype(np.int16)
    for band, start in enumerate(random.permutation(ROWS)[: len(WAVELENGTHS)]):
        pixels[band] = (
            roofs[..., band].astype(np.int16).repeat(ROOF_PX, 0).repeat(ROOF_PX, 1)
            + noise[start:][:ROWS]
        )
    pixels.flush()
    return kinds


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, random = Path(name), np.random.default_rng(1)
        kinds = write_cube(cube := folder / "cube.hdr")
        # As in the paper, a few pixels of each labelled roof: here a square of nine.
        row, column = np.divmod(
            random.permutation(kinds.size)[: CLASSES * PIXELS_EACH // 9], kinds.shape[1]
        )
        middles = gpd.points_from_xy(
            640_004.5 + ROOF_PX * column, 5_889_995.5 - ROOF_PX * row, crs=32634
        )
        gpd.GeoDataFrame(
            {"kind": kinds[row, column]}, geometry=middles.buffer(1.49, cap_style="square")
        ).to_file(folder / "labels.gpkg")
        roofsight(
            "init",
            folder / "project",
            "--task",
            "spectral",
            "--cube",
            cube,
            "--labels",
            folder / "labels.gpkg",
        )
        training = roofsight("train", folder / "project")
        ours = roofsight(
            "score", folder / "project/bundle", "--cube", cube, "--out", folder / "classes.tif"
        )

        image = spectral.envi.open(str(cube))
        x = np.concatenate(
            [
                image[r + 3 : r + 6, c + 3 : c + 6].reshape(9, -1)
                for r, c in np.column_stack([row, column]) * ROOF_PX
            ]
        )
        svm = make_pipeline(StandardScaler(), SVC(C=100)).fit(x, kinds[row, column].repeat(9))
        started = time.perf_counter()
        svm.predict(
            image.read_subregion((0, _BASELINE_ROWS), (0, COLUMNS)).reshape(-1, len(WAVELENGTHS))
        )
        theirs = _BASELINE_ROWS * COLUMNS / (time.perf_counter() - started)
    rate = ROWS * COLUMNS / ours.seconds
    print(
        f"{hardware()}\n{training.output.splitlines()[1]}; `train` {training.seconds:.0f} s\n"
        f"`score`: {ours.seconds:.1f} s, {ours.peak_gb:.2f} GB, {rate:,.0f} pixels/s: "
        f"{rate / theirs:.0f} times the all-band SVC's {theirs:,.0f}"
    )


if __name__ == "__main__":
    main()

"""The bundles that are timed. Only the default is trained in full: weights change no timing."""

from pathlib import Path

from benchmarks.commands import roofsight
from benchmarks.scenes import Builder
from benchmarks.town import Town

_ANY_ACCURACY = ("promotion.min_f1=0", "promotion.min_kappa=-1")
_RECIPES = {
    "default": (),
    "with heights": ("train.epochs=3", "chips.size=64", *_ANY_ACCURACY),
    "ResNet50": (
        "preset=paper",
        "train.backbone=resnet50.tv_in1k",
        "train.epochs=3",
        *_ANY_ACCURACY,
    ),
    "small": ("train.backbone=resnet18.tv_in1k", "train.epochs=4", "chips.size=32", *_ANY_ACCURACY),
}


def bundle_for(name: str, town: Town, folder: Path) -> Path:
    """Train it unless ``folder`` holds it. The time that took is kept beside it."""
    project = folder / name.replace(" ", "-")
    if not (timing := project / "seconds.txt").exists():
        town.labels.to_file(labels := folder / "labels.gpkg")
        options = ["--labels", labels, "--target", "material", "--image", town.image]
        if name == "with heights":
            options += ["--dsm", Builder(town, folder, 1).surface()]
        roofsight("init", project, *options, *(f"--set={each}" for each in _RECIPES[name]))
        timing.write_text(f"{roofsight('train', project).seconds:.0f}")
    return project / "bundle"

"""What a bundle says about itself."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import AfterValidator, Field, model_validator

from roofsight_core.digests import data_digest
from roofsight_core.documents import Strict
from roofsight_geo.instances import Separation
from roofsight_geo.inventory import CONFIDENCE
from roofsight_geo.rasters import CUBE, HEIGHTS, IMAGE
from roofsight_geo.reading import input_shapes
from roofsight_geo.spectra import SPECTRA, Bands
from roofsight_geo.views import View
from roofsight_metrics.calibration import Promise
from roofsight_metrics.detection import BUILDING, OUTLINES

FLOAT32, FLOAT16, INT8 = "float32", "float16", "int8"
PROBABILITIES, NOVELTY = "probabilities", "novelty"
"""A graph's outputs. Novelty above 1 is unlike the training data."""
GRAPH_NAMES = {"classify": "classifier", "segment": "segmenter", "spectral": "spectral"}


def _inside(file: str) -> str:
    if not re.fullmatch(r"graphs/\w[\w.-]*\.onnx", file):
        raise ValueError(f"'{file}' points outside the bundle's graphs. Export the bundle again")
    return file


class Graph(Strict):
    file: Annotated[str, AfterValidator(_inside)]
    sha256: str
    self_test: list[list[float]] | None = None
    """Its own answers, where they are not the manifest's."""


class Inputs(Strict):
    """How rasters become the graph's inputs, which are named after the views."""

    views: list[View] = Field(max_length=64)
    white_levels: dict[str, float]
    """By data type, the value that was white in training imagery of more than 8 bits."""
    stated_bands: dict[int, list[int]]
    """By the number of bands in a file, the colour bands that the user named in training."""
    coarsest_m: float = Field(gt=0)
    """Of the imagery."""
    bands: Bands | None = None
    """For a spectral model, in place of views."""

    @property
    def shapes(self) -> dict[str, tuple[tuple[int, ...], Any]]:
        """Each of the graph's inputs for one building, window or pixel, with its data type."""
        return (
            {SPECTRA: ((self.bands.width,), np.float32)} if self.bands else input_shapes(self.views)
        )

    @property
    def needs(self) -> str:
        """The source without which nothing can be judged. Heights beside imagery are optional."""
        if self.bands:
            return CUBE
        return IMAGE if any(view.source == IMAGE for view in self.views) else HEIGHTS

    @property
    def reads_heights(self) -> bool:
        if self.bands:
            return self.bands.roof_mask or self.bands.height
        return any(view.source == HEIGHTS for view in self.views)


class Target(Strict):
    name: str
    classes: list[str] = Field(min_length=2)
    promise: Promise | None = None
    promise_without_heights: Promise | None = None
    """For a building that imagery alone judges, in a model that reads heights too."""


class Dwellings(Strict):
    """How a segmenter's output becomes buildings."""

    pixel_m: float = Field(ge=0.01, le=100)
    separation: Separation
    sharpness: float = Field(gt=0)
    """The power that calibrates a building's class probabilities."""


class SeenBlocks(Strict):
    block_m: float = Field(gt=0)
    blocks: list[str]


class Manifest(Strict):
    format: Literal[1, 2] = 2
    name: str
    hash: str = ""
    checksum: str = ""
    """Of all the rest, with the figures that the hash leaves out. Format 1 has none."""
    task: Literal["classify", "segment", "spectral"]
    graphs: dict[str, Annotated[dict[str, Graph], Field(min_length=1)]]
    """By name, then by precision."""
    inputs: Inputs
    targets: list[Target]
    """In the order in which the graph's output holds their probabilities."""
    seen: SeenBlocks
    self_test: list[list[float]]
    """The float32 graph's answers to seeded synthetic chips."""
    looks: dict[str, tuple[float, float]] = Field(default_factory=dict)
    """The median and spread of the training chips' brightness, contrast and the like."""
    dwellings: Dwellings | None = None
    leaves_unclassified: bool = False
    """An unfamiliar pixel gets no class in a raster, as a spectral angle mapper has it."""
    metrics: dict[str, Any] = Field(default_factory=dict)
    lineage: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _fits_its_task(self) -> Self:
        parts = {"segment": self.dwellings, "spectral": self.inputs.bands}
        is_mixed = any((self.task == task) != (part is not None) for task, part in parts.items())
        if is_mixed or not self.judged or not self.inputs.shapes:
            raise ValueError(f"it lacks what a model to {self.task} needs")
        return self

    @property
    def label(self) -> str:
        return f"{self.name}@{self.hash[:12]}"

    @property
    def graph_name(self) -> str:
        return GRAPH_NAMES[self.task]

    @property
    def precisions(self) -> dict[str, Graph]:
        return self.graphs.get(self.graph_name, {})

    @property
    def judged(self) -> dict[str, list[str]]:
        """The targets that it is scored on, which for a segmenter start with the outlines."""
        return ({OUTLINES: [BUILDING]} if self.dwellings else {}) | self.classes

    def uncertain(self, columns: Mapping[str, Any], lacks_heights: Any = False) -> Any:
        """Which rows of these prediction columns fall short of any target's threshold."""
        short: Any = False
        for target in self.targets:
            if promise := target.promise:
                other = target.promise_without_heights or promise
                threshold = np.where(lacks_heights, other.threshold, promise.threshold)
                short = short | (columns[target.name + CONFIDENCE] < threshold)
        return short

    @property
    def classes(self) -> dict[str, list[str]]:
        return {target.name: target.classes for target in self.targets}


def bundle_hash(document: dict[str, Any]) -> str:
    """The identity of a manifest as stored: all that decides its answers, and nothing else."""
    described = ("hash", "checksum", "metrics", "lineage")
    return data_digest({key: value for key, value in document.items() if key not in described})

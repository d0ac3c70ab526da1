"""The schema of params.yaml. A key has a default here only if some projects' files lack it."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    WrapValidator,
    model_validator,
)

from roofsight_core.documents import Strict
from roofsight_geo.labels import clean_text
from roofsight_geo.rasters import RasterOptions
from roofsight_metrics.comparison import Tolerance
from roofsight_metrics.detection import OUTLINES


def _plain(name: str) -> str:
    if not (name[:1].isalnum() and name.replace("-", "").replace("_", "").isalnum()):
        raise ValueError("use letters, digits, - and _ only")
    return name


def _or_auto(value: Any, validate: Callable[[Any], Any]) -> Any:
    """One message for a value that is neither, instead of one for each alternative."""
    try:
        return validate(value)
    except ValidationError as error:
        raise ValueError(f"use auto, or a number. {error.errors()[0]['msg']}") from None


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


Auto = Literal["auto"]
_OR_AUTO = WrapValidator(_or_auto)
Name = Annotated[str, Field(max_length=100), AfterValidator(_plain)]
ClassName = Annotated[
    str, BeforeValidator(lambda v: clean_text(v) if isinstance(v, str | int | float) else v)
]
AutoCount = Annotated[Annotated[int, Field(ge=1)] | Auto, _OR_AUTO]
Share = Annotated[float, Field(ge=0, le=1)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]


class Section(Strict):
    model_config = ConfigDict(strict=True)


class Labels(Section):
    targets: list[str]
    id_column: str | None
    classes: dict[str, list[ClassName]] = {}  # noqa: RUF012
    where: dict[str, Annotated[list[ClassName], BeforeValidator(_listed)]] = {}  # noqa: RUF012

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        if len({target.casefold() for target in self.targets}) < len(self.targets):
            raise ValueError("a target is named twice")
        for target in self.classes.keys() - self.targets:
            raise ValueError(f"classes names '{target}', which is not in targets")
        return self


class Gate(Section):
    coarsest_m: float = Field(gt=0)
    min_per_class: int = Field(ge=1)


class Split(Section):
    block_m: AutoCount
    validation: float = Field(ge=0, le=0.4)
    test: float = Field(gt=0, le=0.5)
    column: str | None
    test_area: str | None
    stratified: float = Field(ge=0, le=0.5)
    max_overlap: Share
    group: str | None = None
    seed: Seed


class Chips(Section):
    size: Annotated[Annotated[int, Field(ge=32, le=512, multiple_of=4)] | Auto, _OR_AUTO]
    grow: Annotated[Annotated[float, Field(ge=1, le=4)] | Auto, _OR_AUTO]


class Train(Section):
    backbone: str | Annotated[list[str], Field(min_length=1)]
    epochs: AutoCount
    batch_size: int = Field(ge=2)
    learning_rate: Annotated[Annotated[float, Field(gt=0, le=1)] | Auto, _OR_AUTO]
    weight_decay: Share
    label_smoothing: float = Field(ge=0, le=0.5)
    balance: Share
    shift_m: float = Field(ge=0)
    light: Share
    precision: Literal["auto", "float32", "bfloat16"]
    seed: Seed
    start: Annotated[str, Field(pattern=r"^start/\w[\w.-]*$")] | None = None


class Tune(Section):
    trials: int | None = Field(ge=1)
    minutes: float | None = Field(gt=0)
    keep: int = Field(ge=1)

    @model_validator(mode="after")
    def _has_a_budget(self) -> Self:
        if self.trials is None and self.minutes is None:
            raise ValueError("set trials, minutes or both")
        return self


class Fusion(Section):
    trials: AutoCount
    minutes: float | None = Field(gt=0)
    stale: Share


class Segment(Section):
    pixel_m: Annotated[Annotated[float, Field(ge=0.02, le=5)] | Auto, _OR_AUTO] = "auto"
    window: int = Field(default=512, ge=128, le=1024, multiple_of=128)
    steps: AutoCount = "auto"
    batch_size: AutoCount = "auto"
    ignore: list[ClassName] = ["NCR", "NCS"]  # noqa: RUF012
    losses: list[Literal["cross_entropy", "hinge", "soft_margin", "focal"]] = Field(
        default=["cross_entropy"], min_length=1
    )


class SpectralSettings(Section):
    roof_mask: bool = True
    heights: bool = False
    tolerance: Share = 0.01
    max_bands: int | None = Field(default=None, ge=1)
    avoid_nm: list[Annotated[list[float], Field(min_length=2, max_length=2)]] = []  # noqa: RUF012
    angle: float = Field(default=0.3, gt=0, le=1.6)


class Calibration(Section):
    accuracy: float = Field(default=0.95, ge=0.5, lt=1)


class Export(Section):
    precisions: list[Literal["int8", "float16"]] = ["int8", "float16"]  # noqa: RUF012


class Promotion(Section):
    min_f1: Share
    min_kappa: float = Field(ge=-1, le=1)
    margin: float = Field(gt=0, le=1)
    confidence: float = Field(ge=0.5, le=0.99)
    max_fall: Share
    min_support: int = Field(ge=1)

    @property
    def tolerance(self) -> Tolerance:
        return Tolerance(self.margin, self.confidence, self.max_fall, self.min_support)


class Machine(Section):
    device: Literal["auto", "cpu", "cuda"]
    weights: str | None


class Tracking(Section):
    uri: str | None


class Job(RasterOptions):
    """The options of ``score``."""

    footprints: str | None = None
    accept_drift: bool = False


class Scoring(Section):
    jobs: dict[Name, Job]
    out: str
    format: Literal["gpkg", "parquet", "geojson", "fgb", "csv"]


class Params(Section):
    name: Name
    task: Literal["classify", "segment", "spectral"]
    preset: Literal["fast", "accurate", "paper"]
    labels: Labels
    relabel: dict[str, dict[ClassName, ClassName | None]]
    gate: Gate
    split: Split
    chips: Chips
    train: Train
    tune: Tune
    fusion: Fusion
    segment: Segment = Segment()
    spectral: SpectralSettings = SpectralSettings()
    calibration: Calibration = Calibration()
    export: Export = Export()
    promotion: Promotion
    machine: Machine
    tracking: Tracking
    scoring: Scoring

    @model_validator(mode="after")
    def _relabels_targets(self) -> Self:
        for target in self.relabel.keys() - self.labels.targets:
            raise ValueError(f"relabel names '{target}', which is not in labels.targets")
        if self.task != "segment" and not self.labels.targets:
            raise ValueError("labels.targets needs a column to learn")
        if self.task != "classify" and len(self.labels.targets) > 1:
            raise ValueError(f"the {self.task} task learns one column at most: see labels.targets")
        if self.task == "segment" and self.labels.targets == [OUTLINES]:
            raise ValueError(f"a segmenter's target cannot be named {OUTLINES}: rename the column")
        return self

    def recipe(self) -> dict[str, Any]:
        """The settings that shape a model, under dotted keys."""
        own = {"chips", "fusion"} if self.task == "classify" else {self.task}
        common = {"labels", "gate", "split", "train", "tune", "calibration"}
        sections = self.model_dump(include=common | own)
        flat = {f"{s}.{key}": value for s, keys in sections.items() for key, value in keys.items()}
        return {"task": self.task, "preset": self.preset, "relabel": self.relabel, **flat}

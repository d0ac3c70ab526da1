"""The schema of params.yaml. Its defaults and their comments are in the file itself."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, model_validator

from roofsight_core.documents import Strict
from roofsight_geo.cutter import ChipSpec
from roofsight_geo.labels import clean_text
from roofsight_metrics.comparison import Tolerance

MARGIN = 0.25
"""The surroundings stored on each side of a training chip, as a share of its size."""


def _plain(name: str) -> str:
    if not (name[:1].isalnum() and name.replace("-", "").replace("_", "").isalnum()):
        raise ValueError("use letters, digits, - and _ only")
    return name


def _auto_or_positive(value: Any) -> Any:
    if value != "auto" and not (type(value) is int and value > 0):
        raise ValueError("use auto, or a whole number above 0")
    return value


Name = Annotated[str, Field(max_length=100), AfterValidator(_plain)]
ClassName = Annotated[
    str, BeforeValidator(lambda v: clean_text(v) if isinstance(v, str | int | float) else v)
]
AutoCount = Annotated[int | Literal["auto"], BeforeValidator(_auto_or_positive)]
Share = Annotated[float, Field(ge=0, le=1)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]


class Section(Strict):
    model_config = ConfigDict(strict=True)


class Labels(Section):
    targets: list[str] = Field(min_length=1)
    id_column: str | None

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        if len({target.casefold() for target in self.targets}) < len(self.targets):
            raise ValueError("a target is named twice")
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
    max_overlap: Share
    seed: Seed


class Chips(Section):
    size: int = Field(ge=32, le=512, multiple_of=4)
    grow: float = Field(ge=1, le=4)

    @property
    def spec(self) -> ChipSpec:
        return ChipSpec(size=self.size, grow=self.grow)


class Train(Section):
    backbone: str
    epochs: AutoCount
    batch_size: int = Field(ge=2)
    learning_rate: float = Field(gt=0, le=1)
    weight_decay: Share
    label_smoothing: float = Field(ge=0, le=0.5)
    balance: Share
    shift_m: float = Field(ge=0)
    light: Share
    precision: Literal["auto", "float32", "bfloat16"]
    seed: Seed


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


class Job(Section):
    """The options of ``score``."""

    footprints: str
    image: list[str] = Field(min_length=1)
    assume_crs: str | None = None
    shift: list[float] | None = None
    bands: list[int] | None = None
    white_level: float | None = None


class Scoring(Section):
    jobs: dict[Name, Job]
    out: str
    format: Literal["gpkg", "parquet", "geojson", "fgb", "csv"]


class Params(Section):
    name: Name
    task: Literal["classify"]
    preset: Literal["fast"]
    labels: Labels
    relabel: dict[str, dict[ClassName, ClassName | None]]
    gate: Gate
    split: Split
    chips: Chips
    train: Train
    promotion: Promotion
    machine: Machine
    tracking: Tracking
    scoring: Scoring

    @model_validator(mode="after")
    def _relabels_targets(self) -> Self:
        for target in self.relabel.keys() - self.labels.targets:
            raise ValueError(f"relabel names '{target}', which is not in labels.targets")
        return self

    def recipe(self) -> dict[str, Any]:
        """The settings that shape a model, under dotted keys."""
        sections = self.model_dump(include={"labels", "gate", "split", "chips", "train"})
        flat = {f"{s}.{key}": value for s, keys in sections.items() for key, value in keys.items()}
        return {"task": self.task, "preset": self.preset, "relabel": self.relabel, **flat}

"""The profile: what each class of roof implies, and every number behind a risk score."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from roofsight_core.digests import data_digest
from roofsight_core.documents import Strict, parse_record, read_document, suggest
from roofsight_core.errors import InputError
from roofsight_core.files import StrPath
from roofsight_geo.crs import Floats
from roofsight_geo.labels import clean_text
from roofsight_risk.answers import key

DEFAULT = Path(__file__).with_name("profile.yaml")
ASSUMPTION, UNKNOWN = "assumption", "unknown"
Hazard = Literal["flood", "wind", "earthquake", "heat"]
Factor = Literal[
    "water", "roads", "footprint", "elevation", "slope", "landslide", "impervious", "vegetation"
]
State = Literal["intact", "tarpaulin", "roofless"]
Positive = Annotated[float, Field(gt=0)]
Code = Annotated[str, Field(pattern=r"^[A-Z0-9+:/.;<>()_-]*$")]


def _keyed(table: Any) -> Any:
    if not isinstance(table, Mapping):
        return table
    return {key(str(clean_text(name))): value for name, value in table.items()}


Kind = Annotated[str, AfterValidator(key)]
Classes = Annotated[dict[str, Kind], BeforeValidator(_keyed)]
Points = Annotated[
    dict[float, float], Field(min_length=1), AfterValidator(lambda p: dict(sorted(p.items())))
]


class Based(Strict):
    basis: str = ASSUMPTION


class Line(Based):
    points: Points

    def at(self, values: Floats) -> Floats:
        return np.interp(values, list(self.points), list(self.points.values()))


class Curve(Line):
    @model_validator(mode="after")
    def _rises(self) -> Self:
        if (np.diff([0, *self.points.values(), 1]) < 0).any():
            raise ValueError("the index must lie from 0 to 1, and not fall as the intensity rises")
        return self


class Multiplier(Line):
    @model_validator(mode="after")
    def _positive(self) -> Self:
        if min(self.points.values()) <= 0:
            raise ValueError("a multiplier must be above 0")
        return self


class Scenario(Based):
    value: float


class Scores(Based):
    starts: tuple[float, float, float, float]

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if (np.diff([0, *self.starts, 1]) <= 0).any():
            raise ValueError("the starts must rise, and lie between 0 and 1")
        return self


class Clusters(Based):
    gap_m: float = Field(ge=1)
    widest_m: float = Field(ge=1)


class Drainage(Based):
    catchment_ha: Positive
    rise_m: Positive


class Roof(Strict):
    words: str
    walls: Code = ""
    covering: Code = ""
    state: State = "intact"


class Form(Based):
    code: Code = ""
    strength: Positive = 1
    state: State = "intact"


class HazardModel(Strict):
    scenario: Scenario
    curves: dict[Kind, Curve]
    factors: dict[Factor, Multiplier | None]
    advice: tuple[str, str, str, str, str]


class Profile(Strict):
    format: Literal[1] = 1
    name: Annotated[str, BeforeValidator(str)]
    sources: dict[str, str]
    materials: Classes
    roofs: dict[Kind, Roof]
    shapes: Classes
    forms: dict[Kind, Form]
    scores: Scores
    clusters: Clusters
    drainage: Drainage
    hazards: dict[Hazard, HazardModel]
    damage: Annotated[
        dict[str, Annotated[int, Field(ge=0)] | Literal["unknown"]], BeforeValidator(_keyed)
    ]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        uses = [
            (f"materials.{n}", kind, [*self.roofs, UNKNOWN]) for n, kind in self.materials.items()
        ]
        uses += [(f"shapes.{n}", form, [*self.forms, UNKNOWN]) for n, form in self.shapes.items()]
        for hazard, model in self.hazards.items():
            uses += [(f"hazards.{hazard}.curves", kind, [*self.roofs]) for kind in model.curves]
            bases = [ASSUMPTION, *self.sources]
            uses += [(f"the basis of {n}", e.basis, bases) for n, e in self.entries(hazard)]
        for where, name, known in uses:
            if name not in known:
                raise ValueError(f"{where}: '{name}' is not defined. {suggest(name, known)}")
        return self

    @property
    def label(self) -> str:
        return f"{self.name}@{data_digest(self.model_dump(mode='json'))[:12]}"

    def entries(self, hazard: Hazard) -> Iterator[tuple[str, Based]]:
        """Every entry with numbers that bears on a hazard, by its place in the file."""
        model, path = self.hazards[hazard], f"hazards.{hazard}"
        yield f"{path}.scenario", model.scenario
        yield from ((f"{path}.curves.{name}", each) for name, each in model.curves.items())
        yield from ((f"{path}.factors.{n}", each) for n, each in model.factors.items() if each)
        if hazard == "wind":
            yield from ((f"forms.{name}", form) for name, form in self.forms.items())
        if hazard == "flood":
            yield "drainage", self.drainage
        yield from (("scores", self.scores), ("clusters", self.clusters))

    def meanings(self, section: str, classes: list[str], origin: str) -> dict[str, Any]:
        """What a section says of each class. One that it lacks is an error."""
        table = getattr(self, section)
        if missing := [name for name in classes if key(name) not in table]:
            choices = ", ".join(dict.fromkeys(map(str, table.values())))
            lines = "".join(
                f"  {json.dumps(name, ensure_ascii=False)}: {UNKNOWN}\n" for name in missing
            )
            raise InputError(
                f"{origin} has classes that the profile does not know. Put these lines in a file, "
                f"or add them to your profile, and pass it with --profile:\n\n{section}:\n{lines}\n"
                f"In place of '{UNKNOWN}', write one of: {choices}."
            )
        return {name: table[key(name)] for name in classes}


@cache
def default_profile() -> Profile:
    return parse_record(Profile, read_document(DEFAULT), DEFAULT)


def read_profile(path: StrPath | None) -> Profile:
    """The default, with what the file states in its place."""
    if path is None:
        return default_profile()
    file = Path(path).expanduser()
    own = read_document(file)
    if not isinstance(own, Mapping):
        raise InputError(f"{file} is not a profile. `roofsight profile` writes one to start from.")
    merged = _merged(read_document(DEFAULT) | {"name": file.stem}, own)
    return parse_record(Profile, merged, file)


def _merged(default: Any, own: Any) -> Any:
    if own is None and isinstance(default, Mapping) and "basis" not in default:
        return default  # A section whose lines were all deleted.
    if not (isinstance(default, Mapping) and isinstance(own, Mapping)):
        return own
    if "basis" in default:  # New numbers neither blend with the old nor inherit their source.
        return {**default, "basis": ASSUMPTION, **own}
    return {**default, **{name: _merged(default.get(name), value) for name, value in own.items()}}


@dataclass(frozen=True)
class Number:
    name: str
    value: str
    basis: str


def list_numbers(profile: Profile, hazard: Hazard) -> list[Number]:
    """Every number behind a hazard's scores, marked as sourced or assumed."""
    defaults, listed = dict(default_profile().entries(hazard)), []
    for name, entry in profile.entries(hazard):
        values, default = entry.model_dump(exclude={"basis", "code", "state"}), defaults.get(name)
        basis = ASSUMPTION if entry.basis == ASSUMPTION else f"sourced: {entry.basis}"
        if default and entry != default and entry.basis == default.basis != ASSUMPTION:
            basis = f"{ASSUMPTION}: edited from {entry.basis}"
        if points := values.pop("points", None):
            text = ", ".join(f"{x:g} → {y:g}" for x, y in points.items())
        else:
            text = "; ".join(
                f"{field} {', '.join(f'{v:g}' for v in np.atleast_1d(value))}"
                for field, value in values.items()
            )
        listed.append(Number(name.removeprefix(f"hazards.{hazard}."), text, basis))
    return listed

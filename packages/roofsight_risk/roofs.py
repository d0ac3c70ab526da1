"""Read each roof's material and shape, in the profile's terms."""

from dataclasses import dataclass

from roofsight_core.errors import InputError
from roofsight_core.progress import note
from roofsight_geo.inventory import PREDICTION
from roofsight_risk.answers import Answers, candidate_columns, constant_answers, read_answers
from roofsight_risk.buildings import UNFAMILIAR, Buildings
from roofsight_risk.profile import UNKNOWN, Profile

MATERIAL, SHAPE = "material", "shape"


@dataclass(frozen=True)
class Reading:
    classes: Answers
    """As the file names them."""
    kinds: Answers
    """As the profile's roofs or forms."""


def known_classes(profile: Profile, what: str) -> list[str]:
    classes = profile.materials if what == MATERIAL else profile.shapes
    return [name for name, kind in classes.items() if kind != UNKNOWN]


def roof_column(buildings: Buildings, what: str, profile: Profile) -> str | None:
    """The one column that gives the roof's material or shape."""
    found = candidate_columns(buildings, what, known_classes(profile, what))
    if len(found) > 1:
        raise InputError(
            f"In {buildings.name}, any of {', '.join(found)} could be the roof's {what}. "
            f"Name one, as in --{what} {found[0]}."
        )
    return found[0] if found else None


def read_roofs(
    buildings: Buildings, what: str, column: str | None, profile: Profile, trust_unfamiliar: bool
) -> Reading | None:
    """``what`` is the material or the shape. None where no column gives it, or it is "none"."""
    if column == "none" and not buildings.find(column):
        return None
    column = column or roof_column(buildings, what, profile)
    if column is None:
        return None
    answers = read_answers(buildings, column)
    if answers.column != what + PREDICTION or buildings.find(what):
        note(f"The roof's {what} is read from '{answers.column}' of {buildings.name}.")
    if answers.predicted and not trust_unfamiliar:
        answers = answers.without(buildings.has_status(UNFAMILIAR))
    return _reading(answers, what, profile, f"'{answers.column}' in {buildings.name}")


def assumed_roofs(name: str, buildings: Buildings, profile: Profile) -> Reading:
    answers = constant_answers(MATERIAL, name, len(buildings)).without(buildings.absent)
    return _reading(answers, MATERIAL, profile, "--assume-material")


def _reading(answers: Answers, what: str, profile: Profile, origin: str) -> Reading:
    meanings = profile.meanings(f"{what}s", answers.classes, origin)
    kinds = answers.grouped(meanings, list(profile.roofs if what == MATERIAL else profile.forms))
    return Reading(answers.without(~kinds.judged), kinds)


def no_material(buildings: Buildings) -> InputError:
    return InputError(
        f"No column of {buildings.name} gives the roof's material. Name one with --material, "
        "or give every roof the same with --assume-material, such as --assume-material metal. "
        f"Its columns are: {', '.join(buildings.attributes[:30]) or 'none'}."
    )

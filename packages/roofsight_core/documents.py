"""Read YAML and JSON files into strict models, with errors that name the key to mend."""

import difflib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from roofsight_core.errors import InputError
from roofsight_core.limits import MB, require_within

_MOST_JSON, _MOST_YAML = 200 * MB, 5 * MB


class Strict(BaseModel):
    """A frozen record that refuses unknown keys and suggests the one that was meant."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        for key in data if isinstance(data, Mapping) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key '{key}'. {suggest(str(key), [*cls.model_fields])}")
        return data


Record = TypeVar("Record", bound=BaseModel)


def suggest(word: str, choices: list[str]) -> str:
    by_folded = {choice.casefold(): choice for choice in choices}
    close = difflib.get_close_matches(word.casefold(), by_folded, n=1)
    if close:
        return f"Did you mean '{by_folded[close[0]]}'?"
    return f"Choose from: {', '.join(choices[:30])}." if choices else "There is none to choose."


def read_document(path: Path) -> Any:
    """Parse a JSON file, or a YAML file as version 1.2, which is how DVC reads it."""
    is_json = path.suffix == ".json"
    try:
        most = _MOST_JSON if is_json else _MOST_YAML
        require_within(path, path.stat().st_size, most, "bytes", "Check that it is the right file.")
        content = path.read_bytes()
        return json.loads(content) if is_json else YAML(typ="safe").load(content)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"{path} is not well formed. Mend or restore it.\n{error}") from error


def parse_record(model: type[Record], data: object, origin: object) -> Record:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        faults = [
            f"  {'.'.join(map(str, fault['loc'])) or 'top level'}: "
            + fault["msg"].removeprefix("Value error, ")
            for fault in error.errors()
        ]
        raise InputError("\n".join([f"{origin} needs mending:", *faults])) from error


def read_record(model: type[Record], path: Path) -> Record:
    """Read a file, refusing one whose ``format`` is newer than the model's."""
    data = read_document(path)
    field = model.model_fields.get("format")
    stored = data.get("format") if isinstance(data, dict) else None
    if field and isinstance(stored, int) and stored > field.default:
        raise InputError(
            f"{path} is in format {stored}, and this Roofsight reads up to {field.default}. "
            "Upgrade Roofsight."
        )
    return parse_record(model, data, path)

"""The files that a new project starts from: the repository's own, which the wheel carries."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.error import YAMLError

from roofsight_core.documents import parse_record
from roofsight_core.errors import InputError
from roofsight_pipelines.params import Params

COPIED = ("dvc.yaml", ".github/workflows/retrain.yml", ".github/workflows/score.yml")


def template_text(name: str) -> str:
    here = Path(__file__).parent
    packed = here / "template"
    return ((packed if packed.is_dir() else here.parents[1]) / name).read_text(encoding="utf-8")


def default_params() -> Params:
    return parse_record(Params, YAML(typ="safe").load(template_text("params.yaml")), "params.yaml")


def parse_setting(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    try:
        if equals:
            return key.strip(), YAML(typ="safe").load(value)
    except YAMLError:
        pass
    raise InputError(f"--set takes KEY=VALUE, such as train.epochs=20, not '{text}'.")


def params_text(settings: Mapping[str, Any], own: Path | None = None) -> str:
    """The commented template, or a project's ``own`` file, with dotted keys validly set."""
    yaml = YAML()
    yaml.width = 200
    yaml.representer.add_representer(
        type(None), lambda dumper, _: dumper.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    document = yaml.load(own or template_text("params.yaml"))
    for key, value in settings.items():
        *parents, last = key.split(".")
        section = document
        for parent in parents:
            section = section.setdefault(parent, _inline({}))
            if not isinstance(section, dict):
                raise InputError(f"--set {key}: '{parent}' has no keys under it.")
        section[last] = _inline(value)
    text = io.StringIO()
    yaml.dump(document, text)
    parse_record(Params, YAML(typ="safe").load(text.getvalue()), "A setting")
    return text.getvalue()


def _inline(value: Any) -> Any:
    """Lists and maps stay on one line, beside their comments."""
    if isinstance(value, Mapping | list | tuple):
        value = CommentedMap(value) if isinstance(value, Mapping) else CommentedSeq(value)
        value.fa.set_flow_style()
    return str(value) if isinstance(value, Path) else value

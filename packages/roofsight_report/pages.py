"""Self-contained HTML pages. Every value is escaped, and nothing is loaded from elsewhere."""

import base64
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from roofsight_core.files import write_text


def write_page(template: str, path: Path, **values: object) -> None:
    environment = Environment(
        loader=PackageLoader("roofsight_report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["embedded"] = _embedded
    write_text(path, environment.get_template(f"{template}.html").render(values))


def _embedded(png: Path) -> str:
    return "data:image/png;base64," + base64.b64encode(png.read_bytes()).decode()

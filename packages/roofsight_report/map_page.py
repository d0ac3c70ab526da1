"""Put the map, its script and its summary into one page."""

import base64
import hashlib
import json
from datetime import date
from pathlib import Path
from typing import Any

from roofsight_core.version import __version__
from roofsight_report.pages import write_page

_STATIC = Path(__file__).with_name("static")
_SCRIPTS = ("leaflet/leaflet.js", "outlines.js", "layers.js", "panel.js", "map.js")
_STYLES = ("leaflet/leaflet.css", "map.css")


def write_map(path: Path, data: dict[str, Any], **values: object) -> None:
    script, style = (
        "\n".join((_STATIC / name).read_text("utf-8") for name in names)
        for names in (_SCRIPTS, _STYLES)
    )
    write_page(
        "map",
        path,
        # With no "<" left, no text of a user's can end the element that holds it.
        data=json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        style=style,
        licence=(_STATIC / "leaflet/LICENSE").read_text("utf-8"),
        made=f"{date.today():%d %B %Y}".lstrip("0"),
        version=__version__,
        **values,
    )

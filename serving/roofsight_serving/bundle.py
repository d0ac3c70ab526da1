"""Write, verify and copy bundles: folders of ONNX graphs with a manifest."""

import hashlib
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from roofsight_core.digests import data_digest
from roofsight_core.documents import read_document, read_record
from roofsight_core.errors import InputError
from roofsight_core.files import write_json
from roofsight_core.limits import require_within
from roofsight_serving.manifest import Manifest, bundle_hash

MANIFEST = "manifest.json"
_MOST_GRAPH_BYTES = 2**31
_AGAIN = "Export or copy the bundle again."


@dataclass(frozen=True)
class Bundle:
    folder: Path
    manifest: Manifest

    @property
    def files(self) -> list[str]:
        graphs = self.manifest.graphs.values()
        return [MANIFEST, *(graph.file for precisions in graphs for graph in precisions.values())]

    def graph(self, name: str, precision: str) -> bytes:
        """A graph's bytes, verified. They are read once, so what is checked is what runs."""
        graph = self.manifest.graphs.get(name, {}).get(precision)
        if graph is None or not (path := self.folder / graph.file).is_file():
            raise InputError(f"{self.folder} lacks its {precision} {name} graph. {_AGAIN}")
        if not path.resolve().is_relative_to(self.folder.resolve()):
            raise InputError(f"{path} is a link that points outside the bundle. {_AGAIN}")
        require_within(path, path.stat().st_size, _MOST_GRAPH_BYTES, "bytes", _AGAIN)
        content = path.read_bytes()
        if hashlib.sha256(content).hexdigest() != graph.sha256:
            raise InputError(f"{path} is damaged or altered: its checksum differs. {_AGAIN}")
        if _names_other_files(content):
            raise InputError(f"{path} points to external data, outside the bundle. {_AGAIN}")
        return content

    def verify(self) -> None:
        for name, precisions in self.manifest.graphs.items():
            for precision in precisions:
                self.graph(name, precision)

    def copy_to(self, folder: Path) -> None:
        self.verify()
        for file in self.files:
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(self.folder / file, folder / file)


def is_bundle(folder: Path) -> bool:
    return (folder / MANIFEST).is_file()


def open_bundle(folder: Path) -> Bundle:
    path = folder / MANIFEST
    manifest, document = read_record(Manifest, path), read_document(path)
    is_whole = manifest.format == 1 or _checksum(document) == manifest.checksum
    if not is_whole or bundle_hash(document) != manifest.hash:
        raise InputError(f"{path} is damaged or altered: its checksum differs. {_AGAIN}")
    return Bundle(folder, manifest)


def write_manifest(manifest: Manifest, path: Path) -> None:
    document = manifest.model_dump(mode="json")
    document["hash"] = bundle_hash(document)
    write_json(path, document | {"checksum": _checksum(document)})


def _checksum(document: dict[str, Any]) -> str:
    return data_digest(document | {"checksum": ""})


def _names_other_files(graph: bytes) -> bool:
    """ONNX Runtime would read any file that a tensor names as its ``location``."""
    if b"location" not in graph:  # So a sound bundle is spared the parsing.
        return False
    import onnx
    from google.protobuf.message import DecodeError, Message

    def within(message: Any) -> bool:
        if isinstance(message, onnx.TensorProto):
            return len(message.external_data) > 0
        values = (value for field, value in message.ListFields() if field.message_type)
        return any(
            any(map(within, [value] if isinstance(value, Message) else value)) for value in values
        )

    try:
        return within(onnx.load_model_from_string(graph))
    except DecodeError:
        return True

"""Write, verify and copy bundles: folders of ONNX graphs with a manifest."""

import hashlib
import shutil
from dataclasses import dataclass
from pathlib import Path

from roofsight_core.documents import read_document, read_record
from roofsight_core.errors import InputError
from roofsight_core.files import write_json
from roofsight_serving.manifest import Manifest, bundle_hash

MANIFEST = "manifest.json"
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
        content = path.read_bytes()
        if hashlib.sha256(content).hexdigest() != graph.sha256:
            raise InputError(f"{path} is damaged or altered: its checksum differs. {_AGAIN}")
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
    manifest = read_record(Manifest, path)
    if bundle_hash(read_document(path)) != manifest.hash:
        raise InputError(f"{path} is damaged or altered: its checksum differs. {_AGAIN}")
    return Bundle(folder, manifest)


def write_manifest(manifest: Manifest, path: Path) -> None:
    document = manifest.model_dump(mode="json")
    write_json(path, document | {"hash": bundle_hash(document)})

"""``weights``."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from roofsight_core.digests import file_digest
from roofsight_core.documents import suggest
from roofsight_core.errors import InputError
from roofsight_core.files import StrPath, atomic_file, check_output_file
from roofsight_models.segment.member import FCN, SCRATCH
from roofsight_models.weights import find_weights, weights_name
from roofsight_pipelines.presets import BACKBONES


def weights(
    out: StrPath,
    *,
    task: str = "classify",
    preset: str = "fast",
    backbone: str | Sequence[str] = (),
    overwrite: bool = False,
) -> list[Path]:
    """Fill a folder with a preset's pretrained weights, for training where there is no internet."""
    for kind, name, known in (("task", task, BACKBONES), ("preset", preset, BACKBONES["classify"])):
        if name not in known:
            raise InputError(f"There is no {kind} '{name}'. {suggest(name, list(known))}")
    usual = [name for name in BACKBONES[task][preset] if name not in (FCN, SCRATCH)]
    names = [backbone] if isinstance(backbone, str) else backbone or usual
    paths = []
    for name in names:
        source, path = find_weights(name, None), Path(out) / weights_name(name)
        if not (path.is_file() and file_digest(path) == file_digest(source)):
            check_output_file(path, overwrite)
            with atomic_file(path) as draft:
                shutil.copyfile(source, draft)
        paths.append(path)
    return paths

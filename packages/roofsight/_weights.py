"""``weights``."""

import shutil
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from roofsight_core.digests import file_digest
from roofsight_core.documents import suggest
from roofsight_core.errors import InputError
from roofsight_core.files import StrPath, as_list, atomic_file, check_output_file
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
    names = as_list(backbone) or usual
    sources = {Path(out) / weights_name(name): find_weights(name, None) for name in names}
    stale = [p for p in sources if not (p.is_file() and file_digest(p) == file_digest(sources[p]))]
    for path in stale:
        check_output_file(path, overwrite)
    with ExitStack() as drafts:
        for path in stale:
            shutil.copyfile(sources[path], drafts.enter_context(atomic_file(path)))
    return list(sources)

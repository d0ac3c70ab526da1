"""``ci retrain`` and ``ci score``: the steps of the workflows that ``init`` writes."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import fsspec

from roofsight._score import score
from roofsight_core.errors import GateError, InputError, RoofsightError
from roofsight_core.files import StrPath, check_output_file, write_text
from roofsight_core.progress import note
from roofsight_geo.sources import is_url, located
from roofsight_pipelines.project import open_project
from roofsight_pipelines.retraining import Retrained, as_report, retrain
from roofsight_pipelines.tracking import project_store
from roofsight_pipelines.versioning import pull_data
from roofsight_registry.versions import CHAMPION, fetch_bundle, find_version


def ci_retrain(
    project: StrPath = ".",
    *,
    promote: bool = False,
    base: str | None = None,
    out: StrPath | None = None,
    overwrite: bool = False,
) -> Retrained:
    """Pull, reproduce, push, and compare with the champion and the git revision ``base``.

    With ``promote``, and only through a tracking server, the bundle is registered and put to the
    gate. The report goes to ``out`` even when this ends in an error or a refusal.
    """
    if out is not None:
        check_output_file(Path(out), overwrite)
    try:
        result = retrain(open_project(project), promote, base)
    except RoofsightError as error:
        if out is not None:
            write_text(Path(out), as_report("stopped", str(error)))
        raise
    if out is not None:
        write_text(Path(out), result.report)
    if result.decision and result.decision.outcome == "refused":
        raise GateError(str(result.decision))
    return result


def ci_score(project: StrPath = ".") -> list[str]:
    """Score each of ``scoring.jobs`` with one and the same champion, into a dated folder."""
    opened = open_project(project)
    scoring, written = opened.params.scoring, []
    if not scoring.jobs:
        note("There is nothing to score: scoring.jobs in params.yaml is empty.")
        return []
    with project_store(opened) as store:
        bundle = fetch_bundle(store, find_version(store, opened.params.name, CHAMPION))
    pull_data(opened.root)

    dated, is_remote = f"{datetime.now(UTC):%Y-%m-%dT%H%M%SZ}", is_url(scoring.out)
    # A result that is bound for a URL is kept here too, so that a failed upload loses nothing.
    folder = Path(located("inventories" if is_remote else scoring.out, opened.root), dated)
    for name, job in scoring.jobs.items():
        inputs: dict[str, Any] = job.relocated(opened.root).model_dump() | {
            "footprints": job.footprints and located(job.footprints, opened.root)
        }
        out = folder / f"{name}.{scoring.format}"
        score(bundle.folder, out=out, **inputs)
        remote = f"{scoring.out.rstrip('/')}/{dated}"
        for file in folder.glob(f"{name}.*") if is_remote else ():
            _upload(file, f"{remote}/{file.name}")
        written.append(f"{remote}/{out.name}" if is_remote else str(out))
    return written


def _upload(file: Path, url: str) -> None:
    try:
        filesystem, path = fsspec.core.url_to_fs(url)
        filesystem.put_file(str(file), path)
    except Exception as error:  # Each storage's client has errors of its own.
        raise InputError(
            f"Cannot write to {url}: {error}. The result is in {file}. "
            "Check the credentials; S3 also needs Roofsight's s3 extra."
        ) from error

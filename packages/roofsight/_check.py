"""``check``."""

import itertools
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

import numpy as np

from roofsight._models import resolve_model
from roofsight._options import RasterArguments, parse_rasters
from roofsight_core.errors import InputError
from roofsight_core.files import StrPath, check_output_file
from roofsight_gates.findings import Finding, refused
from roofsight_gates.inputs import check_inputs, check_rasters
from roofsight_gates.inventory import check_inventory
from roofsight_geo.footprints import Footprints, measure_footprints
from roofsight_geo.inventory import targets_of
from roofsight_geo.layers import LayerSource, read_layer
from roofsight_geo.placement import rows_on
from roofsight_geo.rasters import RasterOptions, Rasters, open_rasters
from roofsight_pipelines.project import Project, open_project
from roofsight_pipelines.stages.gate import examine
from roofsight_pipelines.surveys import open_survey, read_catalogue
from roofsight_pipelines.template import default_params
from roofsight_report.sheet import Sight, draw_sheet, view_buildings
from roofsight_serving.fitting import rasters_for
from roofsight_serving.roofs import roof_job
from roofsight_serving.runtime import load_network
from roofsight_serving.sampling import check_roofs

_SHOWN = 24


@dataclass(frozen=True)
class Checked:
    findings: list[Finding]
    sheet: Path | None
    """A picture of some footprints over the imagery."""

    @property
    def passed(self) -> bool:
        return not refused(self.findings)


def check(
    model: StrPath | None = None,
    *,
    footprints: LayerSource | None = None,
    inventory: LayerSource | None = None,
    out: StrPath | None = None,
    overwrite: bool = False,
    **rasters: Unpack[RasterArguments],
) -> Checked:
    """Run the gates alone, and return what they find, refusals included.

    With rasters these are the gates on a scoring job's inputs, and with ``inventory`` those on
    its output. With neither, they are the gates on the training data of the project ``model``.
    The sheet goes to ``out``, or else to a new file in the current folder.
    """
    names = (Path(f"check-{n}.png" if n > 1 else "check.png") for n in itertools.count(1))
    sheet = next(name for name in names if not name.exists()) if out is None else Path(out)
    if sheet.suffix.lower() != ".png":
        raise InputError(f"The sheet is a PNG picture. End --out in .png, not {sheet.name}.")
    findings: list[Finding] = []
    views: list[tuple[Sight, str]] = []
    inputs: list[str] = []
    options = parse_rasters(RasterOptions, rasters, required=footprints is not None)
    if options.sources:
        opened, bundle = open_rasters(options), None if model is None else resolve_model(model)
        inputs, spec = opened.files, bundle.manifest.inputs if bundle else None
        opened = rasters_for(spec, opened, options.bands is not None) if spec else opened
        coarsest_m = spec.coarsest_m if spec else default_params().gate.coarsest_m
        if footprints is None:
            findings = check_rasters(opened, coarsest_m)
        else:
            findings, measured = check_inputs(
                opened, read_layer(footprints, options.assume_crs), coarsest_m
            )
            if measured is not None:
                sample = _sample(opened, measured, spec.white_levels if spec else {})
                views = [(view, f"row {row + 1}") for view, row in sample]
                if bundle and spec and not bundle.manifest.dwellings and not refused(findings):
                    job = roof_job(bundle.manifest, opened)
                    network = load_network(bundle, "auto")
                    findings += check_roofs(bundle.manifest, job, measured, network)
    elif inventory is None:
        if options.model_dump(exclude_defaults=True):
            raise InputError(
                "A project is checked as it is stored. Set shift or bands in surveys.yaml."
            )
        findings, views = _check_project(open_project(model or "."))
    if inventory is not None:
        layer = read_layer(inventory, options.assume_crs)
        findings += check_inventory(layer, targets_of(layer.frame))
    if views:
        check_output_file(sheet, overwrite, inputs)
        title = (
            "Outlines should sit on their roofs; if all are off alike, use --shift. "
            "North is up; bars are 5 m."
        )
        draw_sheet([view for view, _ in views], [caption for _, caption in views], title, sheet)
    return Checked(list(dict.fromkeys(findings)), sheet if views else None)


def _check_project(project: Project) -> tuple[list[Finding], list[tuple[Sight, str]]]:
    findings, selection = examine(project, extend=True)
    if selection is None:
        return findings, []
    surveys, views = read_catalogue(project).labelled, []
    for name, roofs in selection.roofs.groupby("survey"):
        placed = measure_footprints(roofs.geometry)
        sample = _sample(open_survey(project, name, surveys[name]), placed, {})
        for view, row in sample[: max(_SHOWN // len(surveys), 1)]:
            labels = ", ".join(selection.labels.loc[roofs.index[row]].dropna())
            views.append((view, f"{name}\n{labels}" if len(surveys) > 1 else labels))
    return findings, views


def _sample(
    rasters: Rasters, footprints: Footprints, trained: dict[str, float]
) -> list[tuple[Sight, int]]:
    covered = rows_on(rasters.main, footprints, rasters.shift)
    rows = np.random.default_rng(0).permutation(covered)[: 4 * _SHOWN]
    views = view_buildings(rasters, footprints[rows], trained)
    return [(view, rows[view.row]) for view in views[:_SHOWN]]

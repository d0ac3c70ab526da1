"""Show the network a sample of a job, before the job itself, for the gate on drift."""

from contextlib import closing
from itertools import permutations
from typing import Any

import numpy as np

from roofsight_core.progress import note
from roofsight_gates.drift import Sample, check_drift, check_scale
from roofsight_gates.findings import Finding, enforce, refused
from roofsight_geo.cutter import MOSTLY_SEEN
from roofsight_geo.footprints import Footprints
from roofsight_geo.looks import BRIGHTNESS, looks_of
from roofsight_geo.placement import rows_on
from roofsight_geo.rasters import IMAGE, Rasters
from roofsight_geo.reading import cut_chips
from roofsight_serving.manifest import NOVELTY, Manifest
from roofsight_serving.roofs import RoofJob
from roofsight_serving.runtime import Arrays, Network, joined

_SAMPLED, _TRIED_IN_EVERY_ORDER = 96, 16


def has_drifted(findings: list[Finding], accepted: bool) -> bool:
    """Raise the gate's refusal or, if the user has ``accepted`` drift, only tell of it."""
    if not accepted:
        enforce(findings)
    for finding in findings:
        if finding.outcome == "refused":
            note(f"Warning: {finding.message}")
    return refused(findings)


def check_roofs(
    manifest: Manifest, job: RoofJob, footprints: Footprints, network: Network
) -> list[Finding]:
    if job.bands:
        return check_cube(manifest, job.rasters)
    rasters, parts = job.rasters, []
    placed = rows_on(rasters.main, footprints, rasters.shift)
    drawn = np.random.default_rng(0).permutation(placed)[: 8 * _SAMPLED]
    # Rasters have empty corners, so more are drawn until enough lie on pixels.
    for rows in np.split(drawn, np.arange(_SAMPLED, len(drawn), _SAMPLED)):
        batches = cut_chips(rasters, footprints[rows], job.views, job.whites, False, 16, True)
        with closing(batches):
            parts += [{n: a[c.seen >= MOSTLY_SEEN] for n, a in c.inputs.items()} for c in batches]
        if sum(len(part[job.views[0].name]) for part in parts) >= _SAMPLED / 2:
            break
    return check_sample(manifest, rasters, joined(parts), network) if parts else []


def check_cube(manifest: Manifest, rasters: Rasters) -> list[Finding]:
    """Few bands tell too little to stop a job for anything but its scale."""
    assert rasters.cube
    return check_scale(
        rasters.cube.brightness(), rasters.cube.whites, manifest.looks[BRIGHTNESS][0]
    )


def check_sample(
    manifest: Manifest, rasters: Rasters, inputs: Arrays, network: Network
) -> list[Finding]:
    """Nothing is found of an empty sample, nor by a bundle that measures no novelty."""
    novelty = network.on_all_cores(inputs).get(NOVELTY)
    if novelty is None or not len(novelty):
        return []
    pictures = [view.name for view in manifest.inputs.views if view.source == IMAGE]
    looks = looks_of(inputs[pictures[0]]) if pictures else {}
    if not rasters.image or len(bands := rasters.image.rasters[-1].bands) != 3:
        return check_drift(Sample(novelty, looks), manifest.looks)

    def reordered(order: tuple[int, ...], rows: slice) -> Any:
        shown = {n: a[rows][..., order] if n in pictures else a[rows] for n, a in inputs.items()}
        return network.on_all_cores(shown)[NOVELTY]

    few = slice(None, None, -(-len(novelty) // _TRIED_IN_EVERY_ORDER))
    best = min(list(permutations(range(3)))[1:], key=lambda o: np.log(reordered(o, few)).mean())
    other = (tuple(bands[index] for index in best), reordered(best, slice(None)))
    return check_drift(Sample(novelty, looks, other), manifest.looks)

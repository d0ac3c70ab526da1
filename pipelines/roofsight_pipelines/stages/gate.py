"""Gate the data, and hand on the buildings that learn apart from those that test."""

from roofsight_core.digests import data_digest
from roofsight_core.documents import read_document
from roofsight_core.files import write_json
from roofsight_core.progress import counted, note
from roofsight_gates.findings import Finding, enforce, refused
from roofsight_geo.rasters import HEIGHTS, IMAGE
from roofsight_metrics.splits import TRAIN, VALIDATION
from roofsight_pipelines import project as files
from roofsight_pipelines.annotations import merge_batches, read_batches
from roofsight_pipelines.ledger import extended_ledger, read_ledger
from roofsight_pipelines.project import Project
from roofsight_pipelines.selection import Selection, check_survey, select_buildings
from roofsight_pipelines.surveys import open_survey, read_catalogue
from roofsight_pipelines.tables import count_sides, with_labels
from roofsight_report.pages import write_page


def examine(project: Project, extend: bool = False) -> tuple[list[Finding], Selection | None]:
    """Run the suites and write nothing. ``extend`` imagines sides for blocks that have none."""
    params, catalogue = project.params, read_catalogue(project)
    batches = read_batches(project, catalogue)
    surveys = {n: open_survey(project, n, s) for n, s in catalogue.labelled.items()}
    findings = []
    for name, rasters in surveys.items():
        layers = [layer for owner, layer in batches if owner == name]
        findings += check_survey(rasters, layers, params)
    if refused(findings):
        return findings, None
    annotations = merge_batches(batches, params, catalogue.held_out)
    ledger = extended_ledger(project, annotations) if extend else read_ledger(project)
    selection = select_buildings(annotations, ledger, surveys, params)
    return findings + selection.findings, selection


def run(project: Project) -> None:
    note("Checking rasters and labels.")
    findings, selection = examine(project)
    shown = sorted(dict.fromkeys(findings), key=lambda finding: finding.outcome == "passed")
    write_page("gate", project / files.GATE_PAGE, findings=shown)
    enforce(findings)
    assert selection is not None

    table = with_labels(selection.roofs, selection.labels)
    learns = table.side.isin([TRAIN, VALIDATION])
    (project / files.TEST).parent.mkdir(exist_ok=True)
    table.drop(columns=[IMAGE, HEIGHTS])[~learns].to_parquet(project / files.TEST, index=False)
    table.loc[learns, selection.roofs.columns].to_parquet(project / files.FOOTPRINTS, index=False)
    labels = table[learns].drop(columns=selection.roofs.columns.drop("building"))
    labels.to_parquet(project / files.LABELS, index=False)

    rasters = read_document(project / files.FINGERPRINTS / "rasters.json")
    content = table.to_wkt(rounding_precision=8).to_csv(lineterminator="\n")
    sides = count_sides(table)
    report = {
        "data": data_digest([rasters, content]),
        "buildings": sides,
        "left_out": selection.left_out,
    }
    write_json(project / files.DATA_REPORT, report)
    dropped = counted(selection.left_out["showing_a_test_roof"], "training chip")
    counts = ", ".join(f"{count:,} {side}" for side, count in sides.items())
    leaks = f" Dropped {dropped} that showed much of a test roof."
    note(f"Buildings: {counts}." + leaks * bool(selection.left_out["showing_a_test_roof"]))

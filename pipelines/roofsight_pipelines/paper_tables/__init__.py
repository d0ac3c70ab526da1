"""The tables of the paper that each task follows, and what they share."""

from typing import Any

import geopandas as gpd

from roofsight_metrics.splits import TEST
from roofsight_pipelines import project as files
from roofsight_pipelines.project import Project

SHIPPED = " *"


def as_text(titled: dict[str, Any], when_empty: str = "None.") -> str:
    parts = [
        f"{title}\n{table.to_string(index=False, na_rep='') if len(table) else when_empty}"
        for title, table in titled.items()
    ]
    return "\n\n".join(
        [*parts, "* is in the bundle. Validation chose it; these figures chose nothing."]
    )


def read_test_side(project: Project) -> Any:
    roofs = gpd.read_parquet(project / files.TEST)
    return roofs[roofs.side == TEST].reset_index(drop=True)

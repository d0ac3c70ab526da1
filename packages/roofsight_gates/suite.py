"""Run expectations over a table of facts, and put each failure in the user's terms."""

import threading
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from roofsight_gates.findings import Finding

with warnings.catch_warnings(action="ignore"):  # It warns about its own dependencies.
    import great_expectations as gx
    from great_expectations.data_context.types.base import ProgressBarsConfig

expect: Any = gx.expectations
_ONE_AT_A_TIME = threading.Lock()  # Great Expectations keeps its context in a global.


@dataclass(frozen=True)
class Failure:
    count: int
    rows: Any
    """The first of the rows that failed."""

    def some(self, column: str) -> str:
        shown = ", ".join(map(str, self.rows[column][:5]))
        return shown + (f" and {self.count - 5:,} more" if self.count > 5 else "")


@dataclass(frozen=True)
class Check:
    name: str
    expectation: Any
    explain: Callable[[Failure], str]
    refuses: bool = True


def always(column: str) -> Any:
    return expect.ExpectColumnValuesToBeInSet(column=column, value_set=[True])


def ever(column: str) -> Any:
    return expect.ExpectColumnDistinctValuesToContainSet(column=column, value_set=[True])


def not_empty() -> Any:
    """Comes first in a suite, since an empty table passes most expectations."""
    return expect.ExpectTableRowCountToBeBetween(min_value=1)


def run_suite(table: Any, *rounds: Sequence[Check]) -> list[Finding]:
    """Validate round by round. A refusal ends it, as later failures would only be its echoes."""
    findings = []
    table = table.reset_index(drop=True)
    for checks in rounds:
        for check, result in zip(checks, _validate(table, checks), strict=True):
            if result.success:
                findings.append(Finding(check.name, "passed"))
                continue
            rows = table.loc[result.result.get("partial_unexpected_index_list") or []]
            message = check.explain(Failure(result.result.get("unexpected_count", 0), rows))
            findings.append(Finding(check.name, "refused" if check.refuses else "warning", message))
        if any(finding.outcome == "refused" for finding in findings):
            break
    return findings


def _validate(table: Any, checks: Sequence[Check]) -> list[Any]:
    with _ONE_AT_A_TIME, warnings.catch_warnings(action="ignore"):
        batch = _batch_definition().get_batch({"dataframe": table})
        for index, check in enumerate(checks):
            check.expectation.meta = {"index": index}
        suite = gx.ExpectationSuite("gate", [check.expectation for check in checks])
        detail = {"result_format": "SUMMARY", "partial_unexpected_count": 100}
        results = batch.validate(suite, result_format=detail).results
    for result in results:
        # A check that crashed has found nothing out, and must not read as the user's fault.
        if not result.result and not result.success:
            raise RuntimeError(f"An expectation could not be run: {result.exception_info}")
    return sorted(results, key=lambda result: result.expectation_config.meta["index"])


@cache
def _batch_definition() -> Any:
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    asset = context.data_sources.add_pandas("roofsight").add_dataframe_asset("facts")
    return asset.add_batch_definition_whole_dataframe("all")

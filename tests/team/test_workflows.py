import os
import re
import shutil
import subprocess
import time

import psutil
import pytest
from ruamel.yaml import YAML

import roofsight
from tests.commands import ROOT, SCRIPTS, cli, program, run, set_params
from tests.team.services import INFRA, fresh_secrets

WORKFLOWS = sorted((ROOT / ".github/workflows").iterdir())


def test_workflows_and_scripts_pass_their_linters():
    run(program("actionlint"), "-shellcheck", program("shellcheck"), *WORKFLOWS, cwd=ROOT)
    run(program("shellcheck"), ROOT / ".ci/run", *INFRA.glob("*.sh"))


@pytest.mark.parametrize("path", WORKFLOWS, ids=lambda path: path.name)
def test_workflows_hold_no_more_power_than_they_need(path):
    workflow = YAML(typ="safe").load(path)
    assert "pull_request_target" not in workflow["on"]
    assert "write" not in workflow["permissions"].values()
    for job in workflow["jobs"].values():
        assert not any("${{" in step.get("run", "") for step in job["steps"])
        if "write" in job.get("permissions", {}).values():
            assert not re.search("checkout|secrets", str(job))


def test_compose_needs_its_secrets_and_publishes_on_loopback():
    command = (
        program("docker-compose"),
        "--file",
        INFRA / "compose.yaml",
        "--env-file",
        os.devnull,
        "config",
    )
    assert "make_env.py" in run(*command, code=1).stderr
    services = YAML(typ="safe").load(run(*command, **fresh_secrets()).stdout)["services"]
    assert {port["host_ip"] for each in services.values() for port in each.get("ports", [])} == {
        "127.0.0.1"
    }


def test_without_a_server_ci_reports_and_crowns_nothing(project, tmp_path):
    (project / "mlflow.db").unlink()
    result = roofsight.ci_retrain(project, promote=True, out=tmp_path / "report.md")
    assert "nothing was registered or promoted" in result.report
    assert "macro F1" in (tmp_path / "report.md").read_text()
    assert not any(each.version for each in roofsight.runs(project))

    (project / "surveys.local.yaml").write_text("main: {image: [/nowhere]}")
    cli("ci", "retrain", project, "--out", tmp_path / "failed.md", code=2)
    assert "rasters of survey 'main' cannot be read" in (tmp_path / "failed.md").read_text()


def test_a_kill_at_any_stage_registers_nothing_and_the_rerun_finishes(project):
    set_params(project, {"chips.grow": 1.2})
    command = [shutil.which("roofsight", path=SCRIPTS), "train", project]

    def checkpointed(process):
        while process.poll() is None and not list(
            project.glob(".roofsight/workshop/*/checkpoint-*.pt")
        ):
            time.sleep(0.01)

    said = ""
    for words, wait in (
        ("Checking", None),
        ("Cutting", None),
        ("Training", checkpointed),
        ("Calibrating", None),
        ("Exporting", None),
        ("Evaluating", None),
    ):
        with subprocess.Popen(
            command, stderr=subprocess.PIPE, encoding="utf-8", errors="replace"
        ) as process:
            while words not in (line := process.stderr.readline()):
                assert line, said
                said += line
            if wait:
                wait(process)
            family = [parent := psutil.Process(process.pid), *parent.children(recursive=True)]
            for member in family:
                member.kill()
        psutil.wait_procs(family, timeout=10)
        assert [each.version for each in roofsight.runs(project) if each.version] == [1]
    assert "Resuming" in said
    assert roofsight.train(project).version == 2
    assert [each.status for each in roofsight.runs(project)] == ["finished"] * 2

"""Run programs as a user would."""

import json
import os
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest
from ruamel.yaml import YAML

ROOT = Path(__file__).parents[1]
SCRIPTS = sysconfig.get_path("scripts")


def environment(**extra):
    identity = {
        f"GIT_{role}_{key}": value
        for role in ("AUTHOR", "COMMITTER")
        for key, value in (("NAME", "Test"), ("EMAIL", "test@example.invalid"))
    }
    return os.environ | identity | {"PATH": SCRIPTS + os.pathsep + os.environ["PATH"]} | extra


def run(program, *arguments, cwd=None, code=0, **extra):
    env = environment(**extra)
    command = [shutil.which(str(program), path=env["PATH"]), *map(str, arguments)]
    done = subprocess.run(
        command, cwd=cwd, env=env, capture_output=True, encoding="utf-8", errors="replace"
    )
    assert done.returncode == code, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done


def cli(*arguments, **options):
    return run("roofsight", *arguments, **options)


def runs(project, **extra):
    return json.loads(cli("runs", project, "--json", **extra).stdout)


def commit(folder, message="Change"):
    run("git", "add", "--all", cwd=folder)
    run("git", "commit", "--allow-empty", "--message", message, cwd=folder)


def set_params(project, settings):
    yaml, path = YAML(), project / "params.yaml"
    document = yaml.load(path)
    for key, value in settings.items():
        section, _, name = key.rpartition(".")
        (document[section] if section else document)[name] = value
    yaml.dump(document, path)


def program(name):
    """An outside program. Where ROOFSIGHT_TEST_PROGRAMS is set, as in CI, it must be there."""
    folder = os.environ.get("ROOFSIGHT_TEST_PROGRAMS")
    for each in name.split("|"):
        if found := shutil.which(each, path=folder) or shutil.which(each):
            return found
    return (pytest.fail if folder else pytest.skip)(f"{name} is not installed; .ci/run installs it")

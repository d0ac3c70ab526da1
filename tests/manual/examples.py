"""Run the examples of a page, as a reader would type them."""

import re
import shlex
import shutil
from pathlib import Path

import geopandas as gpd
from ruamel.yaml import YAML

from roofsight import RoofsightError
from roofsight.cli import app
from tests.commands import ROOT

PAGES = {page.stem: page for page in [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/*.md"))]}


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", PAGES[page].read_text("utf-8"), re.M | re.S)


def commands(block):
    """Each line's arguments, and the exit code that its comment promises."""
    for line in block.splitlines():
        if (words := shlex.split(line.split("&&")[0], comments=True))[:1] == ["roofsight"]:
            yield words[1:], int((re.findall(r"# exits (\d)", line) or [0])[0])


def in_this_process(*arguments, code):
    try:
        ended = app(list(arguments), standalone_mode=False) or 0
    except RoofsightError as error:
        ended = error.exit_code
        if ended != code:
            raise
    assert ended == code


def follow(page, settings, run=in_this_process):
    """In the current folder. ``settings`` make a new project small enough to train in seconds."""
    given = {path.name for path in Path().iterdir()}
    for language, block in blocks(page):
        if language == "python":
            exec(block, {})
        elif language == "yaml" and block.startswith("# "):
            file, yaml = Path(block.splitlines()[0][2:]), YAML()
            document = yaml.load(file) if file.name == "params.yaml" else {}
            document.update(yaml.load(block))
            yaml.dump(document, file)
        elif language == "sh":
            lines = list(commands(block))
            assert len(lines) == len(block.splitlines())
            for arguments, code in lines:
                out = (
                    Path(arguments[arguments.index("--out") + 1]) if "--out" in arguments else None
                )
                if out and out.name in given:  # Another page made it, and this one starts afresh.
                    shutil.rmtree(out) if out.is_dir() else out.unlink()
                    given.remove(out.name)
                small = [f"--set={key}={value}" for key, value in settings.items()]
                run(*arguments, *(small if arguments[0] == "init" else ()), code=code)
                assert out is None or out.exists()
                if arguments[0] == "review" and Path("truth.gpkg").exists():
                    label(out)


def label(queue):
    """Do what a person does on the review page."""
    truth = gpd.read_file("truth.gpkg").set_index("building").material
    frame = gpd.read_file(queue, layer=queue.stem)
    frame.assign(material=truth[frame.building].array).to_file(f"{queue.stem}-labels.geojson")

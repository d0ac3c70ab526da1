import re
import shlex

import pytest
from typer.main import get_command

from roofsight.cli import app
from tests.commands import ROOT

PAGES = [*ROOT.glob("*.md"), *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_in_the_manual_parse(page):
    for line in re.findall(r"^roofsight ([a-z]+ .*)", page.read_text("utf-8"), re.MULTILINE):
        name, *arguments = shlex.split(line.split("&&")[0], comments=True)
        assert get_command(app).commands[name].make_context(name, arguments).params

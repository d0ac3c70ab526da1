import numpy as np
import pytest
import shapely
from playwright.sync_api import expect, sync_playwright

import roofsight
from roofsight import InputError, report
from tests.commands import cli, program
from tests.risk.towns import inventory, survey
from tests.scenes import box, layer, write_raster

MARKUP = "</script><img src=x onerror=alert(1)><!-- {{ 7*7 }}"
RED, BLUE = (200, 40, 40), (40, 40, 200)


@pytest.fixture(scope="module")
def browser():
    chromium = program("chromium|google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    """Open a page, which must raise no error and ask for nothing beyond itself."""
    page, faults = browser.new_page(viewport={"width": 1400, "height": 800}), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog.message))
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("request", lambda r: r.url.startswith(("file:", "data:")) or faults.append(r.url))

    def go(path):
        page.goto(path.as_uri())
        return page

    yield go
    page.close()
    assert faults == []


def click_middle(page):
    frame = page.locator("#map").bounding_box()
    page.mouse.click(frame["x"] + frame["width"] / 2, frame["y"] + frame["height"] / 2 + 25)


def flight(path, colour):
    """Grey ground, and one coloured roof under the middle building of nine."""
    pixels = np.full((3, 200, 200), 128, np.uint8)
    pixels[:, 80:104, 80:112] = np.array(colour)[:, None, None]
    return write_raster(path, pixels)


def test_a_click_shows_the_building_and_filters_hide_it(visit, tmp_path):
    names = ["concrete"] * 4 + ["blue_tarpaulin"] + ["concrete"] * 3 + [None]
    after = inventory(names, 0.9, across=3).assign(building=[f"b{n}" for n in range(9)])
    after = roofsight.risk(after.assign(phone="555-0100"), hazard="flood", intensity=0.8)
    before = inventory(["concrete"] * 9, across=3)
    roofsight.change(before, after.to_crs(4326), out=tmp_path / "storm.gpkg")
    images = (
        "--image",
        flight(tmp_path / "b.tif", BLUE),
        "--before-image",
        flight(tmp_path / "a.tif", RED),
    )
    cli("report", "storm.gpkg", *images, "--out", "map.html", cwd=tmp_path)
    text = (tmp_path / "map.html").read_text("utf-8")
    assert "555-0100" not in text
    assert str(tmp_path) not in text

    page = visit(tmp_path / "map.html")
    expect(page.locator("header dl")).to_contain_text("1roofs damaged")
    page.get_by_role("slider").press("ArrowLeft")
    click_middle(page)
    panel = page.locator("#building")
    for words in (
        "building: b4",
        "Intact to tarpaulin",
        "Blue tarpaulin90%",
        "5 very high",
        "0.8 m of water; tarpaulin roof",
        "Evacuate first",
    ):
        expect(panel).to_contain_text(words)
    expect(panel.locator("canvas[data-drawn]")).to_have_count(2)
    middles = panel.locator("canvas").evaluate_all(
        "all => all.map(c => [...c.getContext('2d').getImageData(200, 200, 1, 1).data.slice(0, 3)])"
    )
    assert np.abs(np.array(middles) - [RED, BLUE]).max() < 15

    page.keyboard.press("Escape")
    page.get_by_role("button", name="Flood risk").click()
    expect(page.locator("#legend")).to_contain_text("Not assessed1")
    page.locator("#legend").get_by_label("5 very high").uncheck()
    expect(page.locator("#showing")).to_contain_text("Showing 8 of 9")
    click_middle(page)
    expect(panel).to_be_hidden()
    for words in ("not a loss forecast", "sourced: jrc", "assumption", "accuracy as unknown"):
        expect(page.locator("#summary")).to_contain_text(words)


def test_markup_stays_text_and_odd_shapes_are_drawn(visit, tmp_path):
    frame = survey([MARKUP] * 9, across=3, **{MARKUP: MARKUP})
    frame.loc[0, "geometry"] = frame.geometry[0].centroid
    frame.loc[1, "geometry"] = shapely.MultiPolygon([box(20, 5, 3, 3), box(25, 5, 3, 3)])
    frame.loc[2, "geometry"] = None
    zones = layer([box(0, 0, 99, 99)], name=[MARKUP])
    path = report(
        frame, title=MARKUP, notice=MARKUP, show=MARKUP, zones=zones, out=tmp_path / "a.html"
    )
    page = visit(path)
    click_middle(page)
    for place in ("h1", "#legend", "#building", "#summary"):
        expect(page.locator(place)).to_contain_text(MARKUP)
    expect(page.locator("img[onerror]")).to_have_count(0)
    expect(page.locator("#summary")).to_contain_text("1 building had no position")


def test_mistakes_are_refused(tmp_path):
    frame, out = inventory(["concrete"], start=(9000, 0)), tmp_path / "a.html"
    with pytest.raises(InputError, match="shows none of the buildings"):
        report(frame, image=flight(tmp_path / "a.tif", RED), out=out)
    with pytest.raises(InputError, match="no column 'owner'"):
        report(frame, show="owner", out=out)
    assert not out.exists()

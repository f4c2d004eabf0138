"""The page in real Chromium. Screenshots are left in build/screenshots."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
import yaml
from playwright.sync_api import expect, sync_playwright

import foveate
from foveate.deployments.harbour import Harbour
from foveate.deployments.labelling.session import Session
from foveate.deployments.labelling.sheets import Marked
from foveate.deployments.web.server import serve_site
from foveate.deployments.web.settings import HttpSettings
from foveate.deployments.web.site import Site
from foveate.operators.labels import read_labels
from tests.servers import program, until

HOSTILE = "<img src=x onerror=alert(1)>"
SCREENSHOTS = Path(__file__).parents[3] / "build" / "screenshots"
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync"]
LONG = 240_000


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"), args=QUIET)
        page, errors = browser.new_page(viewport={"width": 1360, "height": 900}), []
        page.on("console", lambda line: line.type == "error" and errors.append(line.text))
        page.on("pageerror", lambda error: errors.append(error))
        page.on("dialog", lambda dialog: errors.append(dialog))
        page.set_default_timeout(60_000)
        expect.set_options(timeout=60_000)
        yield page
        browser.close()
    assert errors == []


def on_screen(page, canvas, size, *points):
    """Where a picture's points are, while it is fitted to its canvas."""
    page.locator(canvas).scroll_into_view_if_needed()
    box = page.locator(canvas).bounding_box()
    room = np.array([box["width"], box["height"]])
    middle = np.array([box["x"], box["y"]]) + room / 2
    return (middle + (np.array(points) - np.divide(size, 2)) * min(room / size)).tolist()


def look(page, name):
    for device, width, height in (("phone", 390, 800), ("desktop", 1360, 900)):
        page.set_viewport_size({"width": width, "height": height})
        page.wait_for_timeout(700)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        page.screenshot(path=SCREENSHOTS / f"{name}-{device}.png", full_page=True)


def test_from_a_video_to_a_corrected_detector(page, clip, tmp_path, quick_recipe):
    harbour = Harbour(2, (780, 520))
    harbour.save_labelled(tmp_path / "clip-frames", [0, 0.8, 1.6, 2.3]).unlink()
    main = {"source": {"replay": str(clip), "fps": 5}, "model": "labels.fov", "sinks": "out.jsonl"}
    config = {"streams": {"main": main}, "engine": {"runner": "inline"}}
    (tmp_path / "labels.yaml").write_text(yaml.safe_dump(config))
    site = Site(session=Session(clip, tmp_path / "labels.json", quick_recipe))

    def button(name):
        return page.get_by_role("button", name=name, exact=True)

    with serve_site(site, HttpSettings(port=0)) as port:
        page.goto(f"http://127.0.0.1:{port}")
        page.get_by_label("Class").fill(HOSTILE)
        for number, seconds in enumerate([0, 0.8, 1.6]):
            page.locator("#pictures button").nth(number).click()
            expect(page.locator("#pictures button").nth(number)).to_have_attribute(
                "aria-current", "true"
            )
            for box in harbour.frame(seconds)[1]:
                start, end = on_screen(page, "#label-canvas", harbour.size, box[:2], box[2:])
                page.mouse.move(*start)
                page.mouse.down()
                page.mouse.move(*end, steps=2)
                page.mouse.up()
        expect(page.locator("#marked")).to_contain_text("18 objects")
        expect(page.locator(".caption").first).to_have_text(HOSTILE)
        drawn = read_labels(tmp_path / "labels.json").images[2].boxes
        assert drawn == pytest.approx(harbour.frame(1.6)[1], abs=2)

        page.get_by_label("Seen from above").check()
        button("Train").click()
        expect(button("Run it")).to_be_enabled(timeout=LONG)
        page.locator("#pictures button").nth(3).click()
        expect(page.locator("#pictures button").nth(3)).to_have_attribute("aria-current", "true")
        button("Accept all").click()
        until(lambda: len(site.session.sheets[3].objects or ()) >= 4)
        look(page, "label")

        button("Run it").click()
        expect(page.locator("#version")).to_contain_text(".0")
        button("Pause").click()
        page.wait_for_timeout(1000)
        shown = int(
            page.locator("#watch-canvas img").first.get_attribute("src").split("/")[-1][:-4]
        )
        box = np.reshape(site.views.held("main", shown).facts["detections"][-1]["box"], (2, 2))
        page.mouse.click(*on_screen(page, "#watch-canvas", harbour.size, box.mean(axis=0))[0])
        expect(page.locator(".leaflet-popup")).to_contain_text(HOSTILE)
        button("Not one").click()
        expect(page.locator("#version")).to_contain_text(".1")
        page.locator("#versions li", has_text="0: training").get_by_text("Roll back").click()
        expect(page.locator("#version")).to_contain_text(".0")

        button("Zone").click()
        corners = [(100, 100), (500, 100), (500, 400), (100, 400), (100, 100)]
        for corner in on_screen(page, "#watch-canvas", harbour.size, *corners):
            page.mouse.click(*corner)
        expect(page.locator("#shapes")).to_contain_text("present")
        zone = site.service.plans["main"].settings.zones["zone-1"].polygon
        assert np.array(zone) == pytest.approx(np.divide(corners[:4], harbour.size), abs=0.01)
        button("Attention").click()
        expect(page.locator("#watch-canvas img")).to_have_count(2)
        expect(page.locator("#cells img")).to_have_count(16)
        look(page, "watch")
        page.goto("about:blank")


def test_a_raster_is_labelled_on_the_map_and_shown_with_its_detections(
    page, boat_model_path, tmp_path
):
    import rasterio

    pixels, boats = Harbour(3, (1560, 1040)).frame(0)
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(0.5, 0, 5e5, 0, -0.5, 5e6)}
    (folder := tmp_path / "scenes").mkdir()
    with rasterio.open(
        folder / "bay.tif", "w", "GTiff", 1560, 1040, 3, dtype="uint8", **place
    ) as file:
        file.write(pixels.transpose(2, 0, 1))
    session = Session(folder / "bay.tif", tmp_path / "labels.geojson")
    session.mark(session.sheets[0], [Marked(box=tuple(boats[0].round()), label="boat")])
    (again,) = Session(folder / "bay.tif", tmp_path / "labels.geojson").sheets
    assert again.objects == session.sheets[0].objects
    (tmp_path / "theirs.json").write_text(json.dumps({"images": []}))
    with pytest.raises(foveate.InputError, match="another tool"):
        Session(folder, tmp_path / "theirs.json")

    source = {"watch": os.fspath(folder), "settle": 0, "poll": 0.2}
    stream = {"source": source, "model": str(boat_model_path), "sinks": "out.gpkg"}
    settings = {"streams": {"bay": stream}, "engine": {"runner": "inline"}, "http": {"port": 0}}
    (tmp_path / "s.yaml").write_text(yaml.safe_dump(settings))
    with foveate.serve(tmp_path / "s.yaml") as service:
        page.goto(f"http://127.0.0.1:{service.port}")
        expect(page.locator("#version")).to_contain_text("objects")
        expect(page.locator(".leaflet-tile-loaded").first).to_be_visible()
        look(page, "raster")
        page.mouse.click(
            *on_screen(page, "#watch-canvas", (1560, 1040), boats[8].reshape(2, 2).mean(0))[0]
        )
        page.get_by_role("button", name="Not one").click()
        expect(page.locator("#versions")).to_contain_text("1: correction")
        page.goto("about:blank")

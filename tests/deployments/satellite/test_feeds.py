import json
import os
import sqlite3
import time
from contextlib import closing, contextmanager
from datetime import date
from itertools import count
from urllib.parse import unquote

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image
from rasterio import Affine
from rasterio.warp import Resampling, reproject

import foveate
from foveate.deployments import cli
from foveate.deployments.service.config import Config
from foveate.deployments.service.service import open_service
from foveate.operators.geography import project
from foveate.operators.imagery import AS_STORED
from foveate.operators.sinks import geopackage
from foveate.operators.sources import remote
from foveate.operators.sources.assets import Asset, open_assets
from foveate.operators.sources.raster import Raster
from foveate.operators.sources.stac import Catalogue, Search
from foveate.operators.sources.watch import WatchedFolder
from foveate.operators.sources.xyz import WORLD
from tests.deployments.satellite.ground import (
    CRS,
    NORTH,
    PIXEL,
    WEST,
    area,
    assert_same_places,
    harbour,
    layer,
    places,
    scene,
    serving,
)
from tests.deployments.service.test_running import PATIENCE, Service
from tests.operators.sources.making import raster, truncate


@pytest.fixture
def service(model, tmp_path):
    class Feeding(Service):
        inbox, output = tmp_path / "inbox", tmp_path / "found.gpkg"

        def feed(self, *sinks, **source):
            stream = {"source": source, "model": model, "sinks": [self.output, *sinks]}
            self.configure({"boats": stream}, runner="inline")
            return self.config

        def states(self):
            return {row["scene"].rpartition("/")[2]: row["state"] for row in self.scenes()}

        def scenes(self):
            return foveate.status(self.config)

        @contextmanager
        def inside(self):
            """Run it in this process."""
            config = Config.read(self.config)
            with open_service(config, config.plans(), config.engine()) as service:
                yield service.engine

    Feeding.inbox.mkdir()
    return Feeding(tmp_path)


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def item(name, assets, day="2024-05-02", **properties):
    facts = {"datetime": f"{day}T10:00:00Z", **properties}
    return {"type": "Feature", "id": name, "properties": facts, "assets": assets, "links": []}


def test_a_watched_folder_outlasts_bad_scenes_and_replaces_a_reissue(service, boats):
    inbox = service.inbox
    truncate(scene(inbox / "a_cut.tif"))
    raster(inbox / "b_nowhere.tif", harbour()[0])
    data = bytearray(scene(inbox / "c_damaged.tif", compress="lzw").read_bytes())
    data[-90_000:-50_000] = b"\xff" * 40_000
    (inbox / "c_damaged.tif").write_bytes(data)
    (inbox / "c_link.tif").symlink_to("nowhere")
    (inbox / "c_\udcff.tif").write_text("no raster")
    scene(inbox / "d_20240502.tif")
    config = service.feed("found.jsonl", watch=inbox, poll=0.05, settle=0, tile=256)
    assert service.scenes() == []
    with service.inside():
        until(lambda: service.states().get("d_20240502.tif") == "done")
        assert foveate.count(service.output)[-1]["count"] == len(boats)
        scene(inbox / ".new", harbour()[0][..., :520]).replace(inbox / "d_20240502.tif")
        until(lambda: foveate.count(service.output)[-1]["count"] == (boats[:, 0] < 520).sum())
        until(lambda: list(service.states().values()) == ["failed"] * 4 + ["done"])
    listing = CliRunner().invoke(cli.foveate, ["status", str(config)]).stdout
    assert all(cause in listing for cause in ("truncated", "no known place", "damaged", "1 done"))
    with closing(sqlite3.connect(service.output)) as database:
        rows = database.execute("SELECT count(*) FROM objects WHERE source LIKE '%d_2024%'")
        assert rows.fetchone()[0] == (boats[:, 0] < 520).sum()
    lines = config.with_name("found.jsonl").read_text().split("\n")[:-1]
    assert "damaged" in json.loads(lines[0])["incomplete"]


def test_a_file_is_offered_only_when_it_is_whole(tmp_path, monkeypatch):
    clock = count(step=6)
    monkeypatch.setattr("foveate.operators.sources.watch.monotonic", lambda: next(clock))
    monkeypatch.setattr("foveate.operators.sources.watch.sleep", lambda seconds: None)
    folder, content = WatchedFolder(tmp_path, settle=10), scene(tmp_path / ".a").read_bytes()

    def looks(times):
        return [len(folder.offers()) for _ in range(times)]

    with (tmp_path / "a.tif").open("wb") as copying:
        copying.truncate(len(content))
        assert looks(4) == [0, 0, 0, 0]
        copying.write(content)
    os.utime(tmp_path / "a.tif", (0, 0))
    assert looks(3) == [0, 0, 1]


def test_a_scene_waits_for_its_mask_which_is_no_scene(tmp_path):
    folder = WatchedFolder(tmp_path, 0, str(tmp_path / "{stem}_cloud.tif"))
    (tmp_path / "a.tif").touch()
    assert folder.offers() == []
    (tmp_path / "a_cloud.tif").touch()
    assert [offer.file.path.name for offer in folder.offers()] == ["a.tif"]


def test_a_killed_feed_resumes_inside_its_scene(service, model, tmp_path, monkeypatch):
    source = scene(service.inbox / "a.tif", np.tile(harbour()[0], (1, 6, 2)), tiled=True)
    sinks = ["found.jsonl", {"attention": "heat"}, {"crops": "crops"}]
    service.feed(*sinks, watch=service.inbox, poll=0.05, settle=0.1, tile=200)
    with service.running():
        service.until(lambda: any(row["tiles_done"] for row in service.scenes()))
    (killed,) = service.scenes()
    assert killed["state"] == "pending"
    reads, read = count(), Raster.read
    monkeypatch.setattr(Raster, "read", lambda self, at: (next(reads), read(self, at))[1])
    with service.inside():
        until(lambda: service.states() == {"a.tif": "done"})
    assert next(reads) <= killed["tiles"]
    assert service.scenes()[0]["tries"] == 1
    (calm := tmp_path / "calm").mkdir()
    pictures = {"attention": calm / "heat", "crops": calm / "crops"}
    foveate.detect(model, source, [calm / "a.gpkg", calm / "a.jsonl"], **pictures)
    assert np.array_equal(places(service.output), places(calm / "a.gpkg"))
    assert (tmp_path / "found.jsonl").read_bytes() == (calm / "a.jsonl").read_bytes()
    for name in ("heat", "crops"):
        first, second = (
            {path.name: path.read_bytes() for path in (home / name).glob("[!.]*")}
            for home in (tmp_path, calm)
        )
        assert first == second != {}


def test_a_locked_layer_keeps_the_scene_open_until_it_is_free(service, boats, monkeypatch):
    monkeypatch.setattr(geopackage, "BUSY_SECONDS", 0.05)
    service.feed(watch=service.inbox, poll=0.05, settle=0)
    with service.inside() as engine:
        until(lambda: engine.status().streams["boats"].phase == "running")
        with closing(sqlite3.connect(service.output, 5)) as gis:
            gis.execute("BEGIN EXCLUSIVE")
            scene(service.inbox / "a.tif")
            until(lambda: "locked" in (engine.status().streams["boats"].reason or ""))
            until(lambda: service.states() == {"a.tif": "pending"})
        until(lambda: service.states() == {"a.tif": "done"})
    assert np.array_equal(places(service.output), boats)


def test_a_static_catalogue_with_an_asset_for_each_band(service, boats):
    home, assets = service.inbox, {}
    for name, band in zip(("red", "green", "blue"), harbour()[0], strict=True):
        scene(home / f"{name}.tif", band[None].astype("uint16") * 10 + 1000)
        assets[name] = {"href": f"{name}.tif", "raster:bands": [{"scale": 0.1, "offset": -100}]}
    scene(home / "cloud.tif", np.tile(np.arange(1040) >= 520, (1, 780, 1)).astype("uint8"))
    assets["cloud"] = {"href": "cloud.tif"}
    documents = {
        "good": item("good", assets),
        "cloudy": item("cloudy", assets, **{"eo:cloud_cover": 90}),
        "old": item("old", assets, "2019-01-01"),
        "bare": item("bare", {}),
        "odd": {"type": "Feature"},
    }
    links = [{"rel": "item", "href": f"{name}.json"} for name in (*documents, "missing", "root")]
    for name, document in (documents | {"root": {"type": "Catalog", "links": links}}).items():
        (home / f"{name}.json").write_text(json.dumps(document))
    choice = {"assets": ["blue", "red", "green"], "mask_asset": "cloud", "max_cloud": 50}
    with serving(home) as address:
        source = {"stac": f"{address}/root.json", "since": "2024-01-01", "follow": False}
        foveate.run(service.feed(**source, **choice))
    assert service.states() == {"bare": "failed", "good": "done"}
    assert_same_places(places(service.output), boats[boats[:, 0] < 520], within=1e-3)
    assert foveate.count(service.output)[0]["date"] == "2024-05-02"


def test_a_search_renews_links_that_expire_and_keeps_no_token(service, boats, tmp_path, caplog):
    scene(service.inbox / "a.tif", tiled=True)
    searches, requests = [], count()

    def api(path, body):
        if path == "/":
            link = {"rel": "search", "href": f"{address}/search", "method": "POST"}
            classes = [
                f"https://api.stacspec.org/v1.0.0/{name}" for name in ("core", "item-search")
            ]
            about = {"id": "api", "description": "", "stac_version": "1.0.0", "type": "Catalog"}
            return about | {"conformsTo": classes, "links": [link | {"type": "application/json"}]}
        if path == "/search":
            searches.append(json.loads(body))
            assets = {"visual": {"href": f"{address}/a.tif?sig=hunter{len(searches)}"}}
            return {"type": "FeatureCollection", "features": [item("a", assets)]}
        return 403 if path.endswith("hunter1") and next(requests) > 3 else None

    aoi = layer(tmp_path / "aoi.gpkg", [area(-9, -9, 2000, 2000)])
    with serving(service.inbox, api) as address:
        foveate.run(service.feed(stac=f"{address}/", aoi=aoi, follow=False, tile=256))
    assert service.states() == {"a": "done"}
    assert len(searches) > 1
    assert searches[0]["bbox"] == pytest.approx([-82.009, 27.11, -81.999, 27.119], abs=0.002)
    assert_same_places(places(service.output), boats, within=1e-3)
    kept = [path.read_bytes() for path in tmp_path.iterdir() if path.is_file()]
    assert not any(b"hunter" in content for content in [*kept, caplog.text.encode()])


def test_an_apis_collection_is_read_page_by_page_through_a_busy_moment(tmp_path):
    asked = []

    def api(path, body):
        asked.append(path)
        if path == "/collections/c":
            page = {"rel": "items", "href": "c/items"}
            return {"links": [page | {"href": "c/items.html", "type": "text/html"}, page]}
        number = int(path.partition("page=")[2] or 0)
        if number == 1 and asked.count(path) == 1:
            return 429
        names = [["a", "b"], ["b", "c"], []][number]
        features = [item(name, {"visual": {"href": "a.tif"}}) for name in names]
        return {"features": features, "links": [{"rel": "next", "href": f"?page={number + 1}"}]}

    with serving(tmp_path, api) as address:
        offers = Catalogue(f"{address}/collections/c", Search(since=date(2024, 1, 1))).offers()
    assert [offer.file.name for offer in offers] == ["a", "b", "c"]
    assert unquote(asked[1]) == "/collections/c/items?datetime=2024-01-01T00:00:00Z/.."
    assert len(asked) == 5


def test_a_reply_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(remote, "MAX_REPLY_BYTES", 1 << 20)
    (tmp_path / "root.json").write_text(" " * 2_000_000)
    with serving(tmp_path) as address, pytest.raises(foveate.InputError, match="over 1 MiB"):
        Catalogue(f"{address}/root.json", Search()).offers()


def test_nodata_that_only_the_catalogue_declares_masks(tmp_path):
    pixels = harbour()[0].clip(min=1)
    pixels[..., :300] = 0
    asset = Asset.of(
        "a", str(scene(tmp_path / "a.tif", pixels)), {"raster:bands": [{"nodata": 0}] * 3}
    )
    valid = open_assets("a", [asset], AS_STORED).read((0, 0, 600, 600)).valid
    assert not valid[:, :300].any()
    assert valid[:, 300:].all()


def test_xyz_tiles_give_the_objects_across_their_edges_once(service, boats, tmp_path):
    zoom, side = 18, WORLD / 2**18
    ((x, y),) = project(np.array([[WEST, NORTH]], float), CRS, "EPSG:3857")
    left, top = int((x + WORLD / 2) // side), int((WORLD / 2 - y) // side)
    grid = Affine(side / 256, 0, left * side - WORLD / 2, 0, -side / 256, WORLD / 2 - top * side)
    source = np.concatenate([harbour()[0], np.full((1, 780, 1040), 255, np.uint8)])
    options = {"dst_transform": grid, "dst_crs": "EPSG:3857", "resampling": Resampling.cubic}
    mosaic, own = (
        np.zeros((4, 5 * 256, 6 * 256), np.uint8),
        Affine(PIXEL, 0, WEST, 0, -PIXEL, NORTH),
    )
    reproject(source, mosaic, own, src_crs=CRS, **options)
    for row, column in np.ndindex(5, 6):
        tile = np.moveaxis(mosaic[:, row * 256 :, column * 256 :][:, :256, :256], 0, 2)
        if tile.any():
            name = f"{zoom}-{left + column}-{top + row}.png"
            Image.fromarray(tile).save(service.inbox / name, compress_level=1)
    aoi = layer(tmp_path / "aoi.gpkg", [area(-300, -300, 1400, 1100)])
    with serving(service.inbox) as address:
        config = service.feed(
            "a.geojson", xyz=address + "/{z}-{x}-{y}.png?key=hunter2", zoom=zoom, aoi=aoi
        )
        assert foveate.check(config).streams["boats"].problem is None
        foveate.run(config)
    assert_same_places(places(service.output), boats)
    assert "hunter2" not in (tmp_path / "a.geojson").read_text()

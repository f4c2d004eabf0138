import json
import os
import signal
import subprocess
import sys
import time

import av
import numpy as np
import pytest
import rasterio
from click.testing import CliRunner
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from rasterio.warp import transform

import foveate
from foveate.deployments import cli
from foveate.deployments.harbour import Harbour
from foveate.operators.detections import centres

FOVEATE = [sys.executable, "-m", "foveate"]


def run(*arguments):
    return CliRunner().invoke(cli.foveate, list(map(str, arguments)), catch_exceptions=False)


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_ray_and_inline_write_the_same_lines_in_order(boat_model_path, clip, tmp_path):
    for engine in ("ray", "inline"):
        output = tmp_path / f"{engine}.jsonl"
        command = [*FOVEATE, "detect", boat_model_path, clip, "-o", output, "--engine", engine]
        assert subprocess.run(command, capture_output=True, check=True).stdout == b""
    assert (tmp_path / "ray.jsonl").read_bytes() == (tmp_path / "inline.jsonl").read_bytes()
    found = lines(tmp_path / "ray.jsonl")
    assert [(line["frame"], line["time"]) for line in found] == [(n, n / 10) for n in range(24)]
    assert np.median([len(line["detections"]) for line in found]) == 6
    assert sorted(path.name for path in tmp_path.iterdir()) == ["inline.jsonl", "ray.jsonl"]


def test_eval_agrees_with_pycocotools_on_what_detect_writes(boat_model_path, tmp_path):
    labels = Harbour(4, (1000, 520)).save_labelled(tmp_path / "test", range(3))
    run("detect", boat_model_path, labels, "-o", tmp_path / "out.json", "--threshold", 0)
    truth = COCO(labels)
    scorer = COCOeval(truth, truth.loadRes(str(tmp_path / "out.json")), "bbox")
    scorer.evaluate()
    scorer.accumulate()
    scorer.summarize()
    report = tmp_path / "report.html"
    figures = json.loads(run("eval", boat_model_path, labels, "--json", "--report", report).stdout)
    assert figures["ap50"] == pytest.approx(scorer.stats[1], abs=1e-3)
    assert figures["ap50"] > 0.9
    assert "boat" in report.read_text()
    assert "AP50" in run("eval", boat_model_path, labels).stdout


def test_a_geotiff_gives_geojson_on_its_objects_at_any_tile_size(boat_model_path, tmp_path):
    pixels, boxes = Harbour(6, (1560, 1040)).frame(0)
    place = rasterio.Affine(0.25, 0, 400_000, 0, -0.25, 3_280_000)
    profile = {"width": 1560, "height": 1040, "count": 3, "dtype": "uint8", "crs": "EPSG:32617"}
    with rasterio.open(tmp_path / "scene.tif", "w", transform=place, **profile) as raster:
        raster.write(np.moveaxis(pixels, 2, 0))
    for tile in (256, 4096):
        output = tmp_path / f"{tile}.geojson"
        run("detect", boat_model_path, tmp_path / "scene.tif", "-o", output, "--tile", tile)
    assert (tmp_path / "256.geojson").read_bytes() == output.read_bytes()
    rings = [
        each["geometry"]["coordinates"][0] for each in json.loads(output.read_text())["features"]
    ]
    found = np.transpose(
        transform("EPSG:4326", "EPSG:32617", *np.mean(np.array(rings)[:, :4], 1).T)
    )
    truth = centres(boxes) * (0.25, -0.25) + (400_000, 3_280_000)
    assert (np.linalg.norm(truth[:, None] - found, axis=2).min(axis=1) < 2.5).mean() >= 0.9


def test_crops_and_attention_maps_are_saved(boat_model_path, boat_labels, tmp_path):
    folders = ["--crops", tmp_path / "crops", "--attention", tmp_path / "heat"]
    printed = run("detect", boat_model_path, boat_labels.parent, *folders).stdout.splitlines()
    objects = sum(len(json.loads(line)["detections"]) for line in printed)
    assert len(list((tmp_path / "crops").rglob("*.jpg"))) == objects > 40
    assert len(list((tmp_path / "heat").rglob("*.png"))) == len(printed) == 6


def test_results_come_in_order_from_python(boat_model, clip):
    assert [result.place.frame for result in foveate.results(boat_model, clip)] == list(range(24))


@pytest.mark.parametrize(
    ("arguments", "culprit", "cause"),
    [
        ("detect MODEL missing.jpg", "missing.jpg", "such file|not exist"),
        ("detect MODEL junk.jpg", "junk.jpg", ""),
        ("detect MODEL junk.mp4", "junk.mp4", ""),
        ("detect missing.fov CLIP", "missing.fov", "No such file"),
        ("detect junk.jpg CLIP", "junk.jpg", "not a Foveate model"),
        ("detect . CLIP", ".", "directory"),
        ("train empty.json", "empty.json", "no boxes"),
        ("train missing.json", "missing.json", ""),
        ("train LABELS --recipe best", "best", "pann, tuned"),
        ("train LABELS", "out.jsonl", "not a model"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_the_output(
    arguments, culprit, cause, boat_model_path, boat_labels, clip, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    for name in ("junk.jpg", "junk.mp4", "out.jsonl"):
        (tmp_path / name).write_text("earlier")
    (tmp_path / "empty.json").write_text('{"images": [], "annotations": [], "categories": []}')
    before = sorted(tmp_path.iterdir())
    known = {"MODEL": boat_model_path, "CLIP": clip, "LABELS": boat_labels}
    result = run(*(known.get(word, word) for word in arguments.split()), "-o", "out.jsonl")
    (line,) = result.stderr.splitlines()
    assert result.exit_code == 1
    assert line.startswith(f"Error: {culprit}: ")
    assert any(words in line for words in cause.split("|"))
    assert (tmp_path / "out.jsonl").read_text() == "earlier"
    assert sorted(tmp_path.iterdir()) == before


def test_unreadable_files_in_a_folder_are_reported_and_the_rest_kept(
    boat_model_path, boat_labels, tmp_path
):
    (folder := tmp_path / "photos").mkdir()
    (folder / "junk.jpg").write_text("junk")
    (output := tmp_path / "out.jsonl").write_text("earlier")
    assert run("detect", boat_model_path, folder, "-o", output).exit_code == 1
    assert output.read_text() == "earlier"
    (folder / "good.jpg").write_bytes((boat_labels.parent / "frame-0.jpg").read_bytes())
    done = subprocess.run(
        [*FOVEATE, "detect", boat_model_path, folder, "-o", output], capture_output=True, text=True
    )
    assert done.returncode == 3
    assert "junk.jpg" in done.stderr
    assert len(lines(output)) == 1


def test_a_killed_job_goes_on_where_it_stopped(boat_model_path, clip, tmp_path):
    output = tmp_path / "out.jsonl"
    command = [*FOVEATE, "detect", boat_model_path, *[clip] * 50, "-o", output]
    process = subprocess.Popen(command)
    try:
        while sum(path.stat().st_size for path in tmp_path.glob(".*.part")) < 400_000:
            assert process.poll() is None
            time.sleep(0.01)
    finally:
        process.send_signal(signal.SIGKILL)
        process.wait()
    assert not output.exists()
    assert list(tmp_path.glob(".*.ledger-*"))
    subprocess.run(command, check=True)
    foveate.detect(boat_model_path, clip, once := tmp_path / "once.jsonl")
    assert output.read_text() == once.read_text() * 50
    assert sorted(tmp_path.iterdir()) == [once, output]


def test_info_describes_models_inputs_and_the_installation(boat_model_path, clip):
    assert json.loads(run("info", boat_model_path, "--json").stdout)["classes"] == ["boat"]
    assert "h264" in run("info", clip).stdout
    assert "portable" in run("info").stdout


@pytest.mark.parametrize(
    ("arguments", "heavy"),
    [("--help", "numpy numba cv2 ray jax"), ("detect MODEL PHOTO", "jax sklearn ray rasterio av")],
)
def test_commands_load_only_what_they_need(arguments, heavy, boat_model_path, boat_labels):
    known = {"MODEL": boat_model_path, "PHOTO": boat_labels.with_name("frame-0.jpg")}
    done = subprocess.run(
        [*FOVEATE, *(known.get(word, word) for word in arguments.split())],
        env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"},
        capture_output=True,
        text=True,
        check=True,
    )
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "click" in loaded
    assert loaded.isdisjoint(heavy.split())


def test_the_demo_measures_itself_and_writes_a_video(tmp_path, quick_recipe):
    command = [*FOVEATE, "demo", "-o", tmp_path, "--frames", "6", "--recipe", quick_recipe]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert float(printed.split()[1]) > 0.9
    with av.open(tmp_path / "annotated.mp4") as video:
        assert [frame.height for frame in video.decode(video=0)] == [1080] * 6

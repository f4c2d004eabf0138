import json
import subprocess
import sys
from pathlib import Path

import httpx

from tests.deployments.service.test_running import Service, lines


def test_every_frame_equals_the_version_that_it_names_on_two_nodes(boat_model_path, boat_labels):
    picture = boat_labels.with_name("frame-0.jpg")
    command = [
        sys.executable,
        "-m",
        "tests.deployments.teaching.two_nodes",
        boat_model_path,
        picture,
    ]
    done = subprocess.run(command, cwd=Path(__file__).parents[3], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    figures = json.loads(done.stdout.splitlines()[-1])
    assert (figures["same"], figures["nodes"]) == (150, 2)
    assert figures["versions"] > 10
    assert figures["restarts"] >= 2


def test_a_correction_outlasts_a_kill_and_reaches_only_streams_that_share(
    tmp_path, clip, boat_model_path
):
    def camera(name, **more):
        source = {"replay": clip, "fps": 3}
        return {"source": source, "model": boat_model_path, "sinks": [f"{name}.jsonl"], **more}

    def version(name):
        return [line["model"] for line in lines(tmp_path / f"{name}.jsonl")][-1:]

    service = Service(tmp_path)
    streams = {"a": camera("a", share="pier"), "b": camera("b", share="pier"), "c": camera("c")}
    service.configure(streams, runner="inline")
    with service.running():
        service.until(lambda: all(map(version, streams)))
        api, trained = f"{service.address}/api/streams/a", version("c")
        view = service.until(lambda: httpx.get(f"{api}/view").json())
        mark = {"view": view["view"], "box": view["detections"][0]["box"]}
        assert httpx.post(f"{api}/corrections", json=mark, timeout=30).json() == {"id": 1}
    with service.running():
        service.until(lambda: trained != version("a") == version("b"))
        assert version("a")[0].endswith(".1")
        assert version("c") == trained
        assert 'foveate_corrections{stream="b"} 1' in service.get("/metrics")

import json
import random
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from urllib.request import urlopen

import psutil
import pytest
import yaml

import foveate

PATIENCE = 120


class Service:
    def __init__(self, folder):
        self.config, self.log = folder / "service.yaml", folder / "log"
        self.command = [sys.executable, "-m", "foveate", "run", self.config]

    def configure(self, streams, **engine):
        settings = {"streams": streams, "engine": engine, "http": {"port": 0}}
        self.config.write_text(yaml.safe_dump(json.loads(json.dumps(settings, default=str))))

    @contextmanager
    def running(self):
        with self.log.open("w") as log:
            self.process = subprocess.Popen(self.command, stderr=log)
        try:
            yield self.process
        finally:
            self.process.kill()
            self.process.wait()

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not (value := condition()):
            assert self.process.poll() is None, self.log.read_text()
            assert time.monotonic() < deadline, self.log.read_text()
            time.sleep(0.02)
        return value

    def logged(self, words):
        return [record for record in lines(self.log) if words in record["message"]]

    @property
    def address(self):
        port = self.until(lambda: self.logged("the dashboard is at"))[0]["port"]
        return f"http://127.0.0.1:{port}"

    def get(self, path):
        with urlopen(f"{self.address}{path}") as reply:
            return reply.read().decode()


def lines(path):
    return list(map(json.loads, path.read_text().split("\n")[:-1])) if path.exists() else []


@pytest.fixture
def service(tmp_path):
    return Service(tmp_path)


def test_a_reload_changes_some_streams_and_leaves_the_rest_running(
    service, tmp_path, clip, boat_model_path
):
    def camera(output, **more):
        return {"source": {"replay": clip}, "model": boat_model_path, "sinks": [output], **more}

    def output(name):
        return lines(tmp_path / f"{name}.jsonl")

    streams = {name: camera(f"{name}.jsonl") for name in ("kept", "gone", "tuned", "moved")}
    service.configure(streams, fuse=[["retina", "v1", "v2"], ["classifier", "blobs"]])
    with service.running() as process:
        service.until(lambda: all(map(output, streams)))
        assert 'foveate_items_delivered_total{stream="kept"}' in service.get("/metrics")
        assert service.get("/readyz")

        service.config.write_text("streams: {}")
        process.send_signal(signal.SIGHUP)
        service.until(lambda: service.logged("not reloaded: "))

        del streams["gone"]
        streams |= {"new": camera("new.jsonl"), "moved": camera("there.jsonl")}
        streams["tuned"]["threshold"] = 1
        service.configure(streams)
        process.send_signal(signal.SIGHUP)
        service.until(lambda: output("new") and output("there"))
        service.until(lambda: not output("tuned")[-1]["detections"])
        assert "gone" not in service.get("/metrics")
        assert {record["stream"] for record in service.logged(": stopped")} == {"gone", "moved"}
        assert service.logged("`engine` takes a restart")

        children = psutil.Process(process.pid).children(recursive=True)
        process.terminate()
        assert process.wait(PATIENCE) == 0
    assert not psutil.wait_procs(children, timeout=10)[1]
    assert output("tuned")[0]["detections"]
    (last,) = service.logged("kept: stopped")
    assert last["delivered"] == len(output("kept"))


def test_kills_of_actors_and_of_the_service_change_no_output(
    service, tmp_path, clip, boat_model_path, boat_labels
):
    inputs = [boat_labels.parent, *[clip] * 40]
    foveate.detect(boat_model_path, inputs, tmp_path / "calm.jsonl", engine="inline")
    stream = {"source": {"files": inputs}, "model": boat_model_path, "sinks": ["out.jsonl"]}
    service.configure({"job": stream}, fuse="none")
    rng = random.Random(0)

    def written():
        return sum(path.stat().st_size for path in tmp_path.glob(".out.*.part"))

    def go_on():
        goal = written() + rng.randint(5_000, 15_000)
        service.until(lambda: written() > goal)

    with service.running() as process:
        for stage in ("retina", "v1", "v2", "classifier", "blobs", "second_pass"):
            go_on()
            family = psutil.Process(process.pid).children(recursive=True)
            (actor,) = (p for p in family if "".join(p.cmdline()).startswith(f"ray::{stage}"))
            actor.kill()
            service.until(lambda stage=stage: service.logged(stage))
        go_on()
        second = subprocess.run(service.command, capture_output=True, text=True)
        assert second.returncode == 1
        assert "service.ledger" in second.stderr
    service.configure({"job": stream}, runner="inline")
    assert subprocess.run(service.command).returncode == 0
    assert (tmp_path / "out.jsonl").read_bytes() == (tmp_path / "calm.jsonl").read_bytes()

    service.configure({"job": stream | {"threshold": 0.9}}, runner="inline")
    changed = subprocess.run(service.command, capture_output=True, text=True)
    assert changed.returncode == 1
    assert "the model of job has changed" in changed.stderr
    assert (tmp_path / "out.jsonl").read_bytes() == (tmp_path / "calm.jsonl").read_bytes()

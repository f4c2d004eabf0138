import json
import re
import signal
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import cv2
import numpy as np
import pytest

import foveate
from foveate.deployments.harbour import Harbour
from foveate.deployments.service.config import Config
from tests.deployments.service.test_running import PATIENCE, Service, lines
from tests.operators.sources.making import video
from tests.servers import (
    PASSWORD,
    MediaMtx,
    Mosquitto,
    Publisher,
    Receiver,
    Subscriber,
    camera_clip,
)

HARBOUR = Harbour(2, (520, 260))


@pytest.fixture
def service(tmp_path):
    (tmp_path / "service").mkdir()
    return Service(tmp_path / "service")


def metric(service, name, stream):
    return float(
        re.search(rf'foveate_{name}{{stream="{stream}"}} (\S+)', service.get("/metrics"))[1]
    )


def assert_no_password(service, *more):
    written = [path for path in service.config.parent.rglob("*") if path.is_file()]
    written.remove(service.config)
    for content in (*(path.read_bytes() + bytes(path) for path in written), repr(more).encode()):
        assert PASSWORD.encode() not in content


def test_a_camera_outlasts_every_fault_and_disturbs_no_other(service, tmp_path, boat_model_path):
    scenes = [HARBOUR.frame(n / 5)[0] for n in range(10)]
    small = camera_clip(tmp_path / "small.h264", scenes, 5)
    large = camera_clip(tmp_path / "large.h264", [np.tile(rgb, (1, 2, 1)) for rgb in scenes], 5)
    black = camera_clip(tmp_path / "black.h264", [rgb * 0 for rgb in scenes], 5)

    def output(name):
        return lines(service.config.parent / f"{name}.jsonl")

    def resumes():
        now = time.time()
        service.until(lambda: output("door")[-1]["time"] > now and output("door")[-1]["detections"])

    def reopenings():
        return metric(service, "stream_reopenings_total", "door")

    with ExitStack() as running:
        servers = [running.enter_context(MediaMtx(tmp_path / name)) for name in ("a", "b")]
        door, _ = (running.enter_context(Publisher(each, "cam", small, 5)) for each in servers)
        streams = {
            name: {
                "source": {"camera": server.url("cam") + f"?key={PASSWORD}", "timeout": timeout},
                "model": boat_model_path,
                "sinks": [f"{name}.jsonl"],
            }
            for name, server, timeout in zip(("door", "yard"), servers, (2, 20), strict=True)
        }
        service.configure(streams, fuse="all")
        process = running.enter_context(service.running())
        service.until(lambda: output("door") and output("yard"))

        servers[0].stop()
        service.until(lambda: service.logged("Connection refused"))
        servers[0].start()
        resumes()

        before = reopenings()
        servers[0].process.send_signal(signal.SIGSTOP)
        service.until(lambda: reopenings() > before)
        servers[0].process.send_signal(signal.SIGCONT)
        resumes()
        assert service.logged("timed out")

        before, door.damage = metric(service, "items_failed_total", "door"), 6
        service.until(lambda: metric(service, "items_failed_total", "door") > before)
        resumes()

        door.clip = large
        service.until(
            lambda: any(each["box"][0] > 520 for each in output("door")[-1]["detections"])
        )
        door.clip = black
        service.until(lambda: service.logged("door: the camera is black"))

        assert metric(service, "stream_reopenings_total", "yard") == 0
        assert metric(service, "items_failed_total", "yard") == 0
        served = service.get("/metrics")
        process.terminate()
        assert process.wait(PATIENCE) == 0
    assert output("door")[-1]["fault"] == "black"
    assert (np.diff([frame["time"] for frame in output("door")]) > 0).all()
    assert all(frame["detections"] for frame in output("yard"))
    assert_no_password(service, served)


def test_parked_boats_alert_once_through_outages_and_restarts(service, tmp_path, boat_model_path):
    clip, folder = video(tmp_path / "a.mp4", [HARBOUR.frame(0)[0]] * 5), service.config.parent

    def heard():
        events = map(json.loads, listener.on("home/quay/events"))
        return list({event["id"]: event for event in events}.values())

    def counts():
        return [json.loads(text)["zones"]["view"] for text in listener.on("home/quay/counts")]

    with (
        Mosquitto(tmp_path / "broker") as broker,
        Subscriber(broker) as listener,
        Receiver() as hook,
    ):
        sinks = [{"mqtt": broker.url, "topic": "home"}, {"webhook": hook.url}]
        sinks += [{"events": "events.jsonl"}, {"event_crops": "crops"}]
        stream = {"source": {"replay": clip, "fps": 5}, "model": boat_model_path, "sinks": sinks}
        service.configure({"quay": stream}, runner="inline")
        broker.stop(signal.SIGTERM)
        hook.answer = lambda event: 503
        with service.running():
            service.until(lambda: len(list(folder.glob("crops/*.jpg"))) == 2 and hook.requests)
        broker.start()
        hook.answer = lambda event: 204
        for _ in range(2):
            listener.messages[:] = [each for each in listener.messages if "counts" not in each[0]]
            with service.running() as process:
                service.until(lambda: {"present": 2, "visits": 2} in counts())
                service.until(lambda: len(heard()) >= 4 and len(hook.accepted) >= 4)
                process.terminate()
                assert process.wait(PATIENCE) == 0
            assert_no_password(service, listener.messages, hook.accepted)
    events = lines(folder / "events.jsonl")
    assert [event.get("reason") for event in events] == [None, None, "restart", "restart"]
    assert set(Counter(event["track"] for event in events).values()) == {2}
    assert heard() == events
    assert [event["id"] for event in hook.accepted] == [event["id"] for event in events]
    assert cv2.imread(str(folder / "crops" / f"{events[-1]['id']}.jpg")).shape[0] > 20


def test_zones_lines_and_masks_apply_to_a_video_file(service, tmp_path, boat_model_path):
    times = np.arange(0, 14, 0.2)
    clip = video(
        tmp_path / "a.mp4",
        [HARBOUR.frame(t)[0] for t in times],
        milliseconds=[round(t * 1000) for t in times],
    )
    stream = {
        "source": clip,
        "model": boat_model_path,
        "ignore": [[[0.5, 0], [0, 0], [0, 1], [0.5, 1]]],
        "zones": {"all": {}},
        "lines": {"middle": {"points": [[0, 0.5], [1, 0.5]]}},
        "sinks": [{"events": "events.jsonl"}, "frames.jsonl"],
    }
    service.configure({"quay": stream}, runner="inline")
    assert foveate.run(service.config)["quay"].phase == "finished"
    events = lines(service.config.parent / "events.jsonl")
    below = [HARBOUR.frame(t)[1][1, 1::2].mean() > 130 for t in times]
    expected = ["in" if below[n + 1] else "out" for n in np.flatnonzero(np.diff(below))]
    assert [each.get("direction", each["type"]) for each in events] == ["start", *expected, "end"]
    assert len(expected) >= 2
    frames = lines(service.config.parent / "frames.jsonl")
    assert ["incomplete" in frame for frame in frames] == [False] * len(times)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"zones": {"a": {"polygon": [[0, 0], [640, 0], [0, 1]]}}}, "polygon.1: .* divide pixels"),
        ({"zones": {"a": {"polygon": [[0, 0], [0.5, 0.5], [1, 1]]}}}, "lie on one line"),
        ({"zones": {"a": {"classes": "ship"}}}, "zones.a.classes: .* no class 'ship'"),
        ({"zones": {"a/#": {}}}, "pattern"),
        ({"lines": {"a": {"points": [[0, 0], [0, 0]]}}}, "the same point"),
        ({"ignore": [[[0, 0], [1, 0], [1, 1], [0, 1]]]}, "cover the whole picture"),
        ({"sinks": [{"mqtt": f"tcp://me:{PASSWORD}@127.0.0.1"}]}, "sinks.0: needs a URL"),
        ({"sinks": [{"mqtt": "mqtt://127.0.0.1", "topic": "a/#"}]}, "topic"),
        (
            {"sinks": [{"webhook": "http://127.0.0.1", "headers": {"a": f"{PASSWORD}\n"}}]},
            "headers",
        ),
        ({"sinks": [{"webhook": "http://127.0.0.1"}] * 2}, "already writes"),
    ],
)
def test_mistakes_in_the_settings_are_named(service, clip, boat_model_path, settings, cause):
    stream = {"source": {"replay": clip}, "model": boat_model_path, "sinks": ["out.jsonl"]}
    service.configure({"quay": stream | settings})
    with pytest.raises(foveate.InputError, match=cause) as refusal:
        foveate.check(service.config)
    assert PASSWORD not in str(refusal.value)


def test_the_tutorials_configuration_is_valid(tmp_path, monkeypatch):
    page = (Path(__file__).parents[3] / "docs" / "cameras.md").read_text()
    (tmp_path / "home.yaml").write_text(re.findall("```yaml\n(.*?)```", page, re.DOTALL)[0])
    for name in ("CAMERA_PASSWORD", "MQTT_PASSWORD"):
        monkeypatch.setenv(name, PASSWORD)
    settings = Config.read(tmp_path / "home.yaml").settings
    assert settings.streams["drive"].tracked
    assert PASSWORD not in repr(settings)

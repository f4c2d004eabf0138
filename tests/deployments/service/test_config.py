import re

import pytest

import foveate
from foveate.deployments.service.config import Config

GOOD = """\
streams:
  gate:
    source: {replay: clip.mp4, speed: 2}
    model: boats.fov
    sinks:
      - gate.jsonl
  archive:
    source: clip.mp4
    model: boats.fov
    threshold: 0.3
    sinks: [archive.csv, {crops: crops}]
"""


@pytest.fixture
def write(tmp_path, clip, boat_model_path):
    (tmp_path / "clip.mp4").symlink_to(clip)
    (tmp_path / "boats.fov").symlink_to(boat_model_path)

    def write(text):
        (tmp_path / "c.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / "c.yaml"

    return write


def test_check_measures_each_stream_and_writes_nothing(write, tmp_path):
    sizing = foveate.check(write(GOOD))
    gate, archive = sizing.streams.values()
    assert (gate.rate, gate.frames, archive.rate, archive.frames) == (20, None, None, 24)
    assert sizing.cores == pytest.approx(20 * gate.frame_seconds)
    assert sizing.memory_bytes > sizing.shared_bytes > 11 * 780 * 520
    assert sorted(path.name for path in tmp_path.iterdir()) == ["boats.fov", "c.yaml", "clip.mp4"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("threshold:", "treshold:", ":10: streams.archive.treshold: unknown key; did you mean thr"),
        ("0.3", "30", ":10: streams.archive.threshold: Input should be less than or equal to 1"),
        ("0.3", "0,3", ":10: streams.archive.threshold: Input should be a valid number"),
        ("speed: 2", "speed: 0", ":3: streams.gate.source.speed: Input should be greater than 0"),
        ("replay:", "replays:", ":3: streams.gate.source: needs exactly one of the keys files,"),
        ("  archive:", "  gate:", ":7: streams.gate: is given twice"),
        ("  archive:", "  a/b:", ":7: streams.a/b: String should match"),
        ("    model: boats.fov\n    s", "    s", ":2: streams.gate.model: Field required"),
        ("boats.fov\n    t", "ships.fov\n    t", ":9: streams.archive.model: "),
        (
            "threshold: 0.3",
            "classes: no",
            ":10: streams.archive.classes: the model has no class 'no'",
        ),
        ("archive.csv", "gate.jsonl", ":11: streams.archive.sinks.0: gate already writes to"),
        ("gate.jsonl", "gate.json", ":6: streams.gate.sinks.0: "),
        ("source: clip.mp4", "source: ${NOT_SET}", ":8: streams.archive.source: the environment"),
        ("    threshold", "\tthreshold", ":10: not valid YAML"),
        ("streams:", "engine: {fuse: [[v1, blobs]]}\nstreams:", ":1: engine: only neighbouring"),
        (GOOD, "", ":1: a configuration is a mapping"),
    ],
)
def test_a_fault_is_named_by_key_and_line(write, old, new, message):
    with pytest.raises(foveate.InputError, match=re.escape(f"c.yaml{message}")) as raised:
        foveate.check(write(GOOD.replace(old, new)))
    assert "\n" not in str(raised.value)


def test_a_secret_is_quoted_in_a_login_and_never_shown(write, monkeypatch):
    monkeypatch.setenv("PASSWORD", "p@ss/w#rd")
    text = GOOD.replace("{replay: clip.mp4, speed: 2}", "rtsp://me:${PASSWORD}@127.0.0.1:9/a$$b")
    plan = Config.read(write(text)).plans()["gate"]
    assert plan.source.url == "rtsp://me:p%40ss%2Fw%23rd@127.0.0.1:9/a$b"
    assert "p%40ss" not in repr(plan.settings) + repr(plan.source)
    with pytest.raises(foveate.InputError) as raised:
        Config.read(write(GOOD.replace("0.3", "${PASSWORD}")))
    assert "p@ss" not in str(raised.value)


def test_streams_can_share_settings_through_an_anchor(write):
    text = "streams:\n  a: &common {source: clip.mp4, model: boats.fov, sinks: a.csv}\n"
    streams = Config.read(write(text + "  b: {<<: *common, sinks: b.csv}")).settings.streams
    assert streams["a"].source == streams["b"].source
    assert streams["b"].sinks[0].file.name == "b.csv"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(write, encoding):
    clean = Config.read(write(GOOD)).settings
    assert Config.read(write(GOOD.replace("\n", "\r\n").encode(encoding))).settings == clean


@pytest.mark.parametrize(
    "text",
    [
        "a0: &a0 [x, x]\n"
        + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12)),
        "a: &a [*a]",
        "[" * 5000,
        "#" * 2_000_000,
    ],
    ids=["aliases", "cycle", "nesting", "size"],
)
def test_input_past_a_limit_is_refused(write, text):
    with pytest.raises(foveate.InputError, match=r"deep|limit"):
        Config.read(write(text))

import json
from contextlib import closing
from types import SimpleNamespace

import pytest
from PIL import Image

from foveate.operators.sinks import open_attention, open_crops, open_sink
from foveate.operators.sinks.spool import Log
from foveate.operators.sources import open_inputs
from foveate.stream import Stream
from foveate.stream.delivery import Delivery
from foveate.stream.ledger import Ledger
from foveate.stream.protocols import InputError
from tests.operators.sinks.results import result, write_all
from tests.operators.sources.making import TILING, photo, video


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("a.xyz", "must end in one of"),
        ("nowhere/a.jsonl", "there is no folder"),
        ("folder.csv", "not a file"),
        ("set.json", "one of the inputs"),
        ("link.json", "one of the inputs"),
        ("clip.mp4", "one of the inputs"),
        ("a.mp4", "exactly one video"),
        ("a.geojson", "no known place"),
    ],
)
def test_an_unusable_output_is_refused_before_any_work(tmp_path, name, cause):
    images = [{"id": 1, "file_name": photo(tmp_path / "a.png").name}]
    (tmp_path / "set.json").write_text(json.dumps({"images": images}))
    (tmp_path / "link.json").symlink_to("set.json")
    (tmp_path / "folder.csv").mkdir()
    source = open_inputs([tmp_path / "set.json", video(tmp_path / "clip.mp4")], TILING)
    with pytest.raises(InputError, match=cause):
        open_sink(tmp_path / name, source)


def test_a_replaced_output_keeps_its_permissions_and_links(tmp_path):
    real = tmp_path / ("n" * 240 + ".jsonl")
    real.touch(0o600)
    (tmp_path / "a.JSONL").symlink_to(real)
    write_all(open_sink(tmp_path / "a.JSONL"), [result()])
    assert json.loads(real.read_text())["frame"] == 0
    assert real.stat().st_mode & 0o777 == 0o600


def test_a_log_can_be_followed_and_keeps_earlier_runs(tmp_path):
    path = tmp_path / "a.jsonl"
    path.write_text('earlier\n{"torn')
    sink = open_sink(path, append=True)
    sink.open(None)
    sink.write(result(frame=3))
    earlier, torn, line = path.read_text().splitlines()
    sink.discard()
    assert (earlier, torn, json.loads(line)["frame"]) == ("earlier", '{"torn', 3)
    assert path.read_text().count("\n") == 3


def test_a_csv_log_has_one_header_however_many_runs(tmp_path):
    for _ in range(2):
        write_all(open_sink(tmp_path / "a.csv", append=True), [result()])
    header, first, second = (tmp_path / "a.csv").read_text().splitlines()
    assert header != first == second


def test_a_rotated_log_is_not_cut_back(tmp_path):
    path = tmp_path / "a.jsonl"
    sink = open_sink(path, append=True)
    sink.open(None)
    sink.write(result())
    state = sink.commit()
    path.write_text("other\n" * 100)
    sink.open(state)
    sink.close()
    assert path.read_text() == "other\n" * 100


def test_a_format_with_an_ending_cannot_be_appended_to(tmp_path):
    with pytest.raises(InputError, match=r"\.jsonl, \.csv"):
        open_sink(tmp_path / "a.json", append=True)


def test_crops_have_safe_names_that_never_collide(tmp_path):
    names = ("../../up", "a/b", "a\\b", "", "é" * 300, "\0\udcff")
    found = result([(index, 0, 9, 9) for index in range(6)], names, source="../" + "長" * 200)
    for _ in range(2):
        write_all(open_crops(tmp_path / "crops"), [found, found])
    files = sorted(path for path in tmp_path.rglob("*") if path.is_file())
    assert {path.parent for path in files} == {tmp_path / "crops"}
    assert [path.read_bytes() for path in files] == list(found.detections.crops) * 4


def test_pictures_are_not_saved_among_the_inputs(tmp_path):
    source = open_inputs([photo(tmp_path / "a.png").parent], TILING)
    with pytest.raises(InputError, match="would become inputs"):
        open_crops(tmp_path / "crops", source)


def test_attention_is_saved_without_loss(tmp_path):
    write_all(open_attention(tmp_path / "maps"), [result()])
    with Image.open(tmp_path / "maps" / "00000000_scene_f0_attention.png") as image:
        assert image.tobytes() == result().attention.heat.tobytes()
        assert (image.size, image.info["cell"]) == ((8, 6), "8.0")


def test_a_log_takes_back_what_it_wrote_before_a_crash_ahead_of_any_commit(tmp_path):
    def start():
        log = Log(tmp_path / "log")
        sink = SimpleNamespace(open=lambda mark: log.open(mark, b""), commit=log.commit)
        with closing(Ledger(tmp_path / "ledger")) as ledger:
            source = SimpleNamespace(live=False, fingerprint="")
            Delivery(Stream("s", source, sinks=[sink]), ledger, persistent=False).open("model")
        return closing(log)

    (tmp_path / "log").write_bytes(b"earlier\n")
    with start() as log:
        log.write(b"half a li")
    with start():
        assert (tmp_path / "log").read_bytes() == b"earlier\n"

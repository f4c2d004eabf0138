import base64
import io
import re
from dataclasses import replace
from html import escape
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

from foveate.deployments.mistakes import galleries
from foveate.deployments.report import write_report
from foveate.operators.detections import Detections
from foveate.operators.labels import LabelledImage, Labels
from foveate.operators.scoring import evaluate
from foveate.stream.protocols import InputError

NAME = r"<script>alert(1)</script> $\frac{$ {{ 7*7 }} 車"
PROTOTYPES = np.full((3, 6, 6, 3), (200, 100, 0), np.uint8)
BOXES = np.array([[10.0, 10, 30, 30], [150, 60, 170, 80]])
FOUND = Detections(
    np.array([[10.0, 10, 30, 30], [20, 20, 40, 40], [80, 10, 100, 30], [80, 60, 100, 80]]),
    np.array([0.9, 0.8, 0.7, 0.1]),
    np.zeros(4, int),
    (NAME,),
)


@pytest.fixture
def labels(tmp_path):
    """One object is found; the other, on blue ground, is missed."""
    picture = Image.new("RGB", (200, 100), "grey")
    picture.paste("blue", (130, 40, 200, 100))
    picture.save(tmp_path / "a&b.png")
    image = LabelledImage(tmp_path / "a&b.png", BOXES, np.zeros(2, int))
    return Labels(Path("<i>.json"), (NAME,), (image,))


def centre_colour(content):
    picture = Image.open(io.BytesIO(content))
    return picture.getpixel((picture.width // 2, picture.height // 2))


def test_the_page_stands_alone_and_shows_names_as_text(labels, tmp_path):
    write_report(tmp_path / "r.html", labels, [FOUND], 0.5, PROTOTYPES)
    page = (tmp_path / "r.html").read_text("utf-8")
    assert escape(NAME) in page
    assert not re.search(r"<script|<i>|a&b|href=|src=\"(?!data:)", page)
    assert "<dt>Precision</dt><dd>0.333</dd>" in page
    assert page.count("data:image/svg+xml") == 2
    cells = re.findall(r'data:image/png;base64,([^"]+)', page)
    assert [centre_colour(base64.b64decode(cell)) for cell in cells] == [(200, 100, 0)] * 3


def test_each_gallery_shows_its_own_mistakes(labels):
    misses, false_alarms, unlabelled = galleries(evaluate(labels, [FOUND]), labels.names, 0.5)
    assert [mistake.box.tolist() for mistake in misses.worst] == [BOXES[1].tolist()]
    assert centre_colour(misses.worst[0].jpeg) == pytest.approx((0, 0, 255), abs=8)
    assert [mistake.score for mistake in false_alarms.worst] == [0.8, 0.7]
    assert [mistake.score for mistake in unlabelled.worst] == [0.7]


def test_mistakes_in_a_video_show_their_own_frames(labels, tmp_path):
    with av.open(tmp_path / "v.mp4", "w") as container:
        stream = container.add_stream("mpeg4", width=200, height=100)
        for level in (0, 100, 200):
            frame = av.VideoFrame.from_ndarray(np.full((100, 200, 3), level, np.uint8))
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    frames = tuple(replace(labels.images[0], path=tmp_path / "v.mp4", frame=n) for n in (2, 1))
    evaluation = evaluate(replace(labels, images=frames), [FOUND[:0]] * 2)
    shown = galleries(evaluation, labels.names, 0.5)[0].worst
    levels = [centre_colour(mistake.jpeg)[0] for mistake in shown]
    assert levels == pytest.approx([200, 200, 100, 100], abs=8)


def test_a_model_that_finds_nothing_still_gets_a_report(labels, tmp_path):
    write_report(tmp_path / "r.html", labels, [Detections.empty(("other",))], 0.5, PROTOTYPES)
    assert "<dt>AP50</dt><dd>0.000</dd>" in (tmp_path / "r.html").read_text("utf-8")


def test_a_full_disk_leaves_the_earlier_report_whole(labels, tmp_path, monkeypatch):
    def fill_disk(path, *_, **__):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    (tmp_path / "r.html").write_text("earlier")
    monkeypatch.setattr(Path, "write_bytes", fill_disk)
    with pytest.raises(InputError, match=r"r\.html: .*No space left"):
        write_report(tmp_path / "r.html", labels, [FOUND], 0.5, PROTOTYPES)
    assert (tmp_path / "r.html").read_text() == "earlier"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a&b.png", "r.html"]

"""MOT text and CVAT tracks, on videos and on numbered stills."""

from pathlib import Path

import av
import pytest

from foveate.operators.labels import read_labels
from tests.operators.labels.samples import CAR, objects, refusal

MOT = "3,1,10,20,30,40,1,-1,-1,-1\n1,1,10,20,30,40,1,-1,-1,-1\n"
BOX = 'xtl="10" ytl="20" xbr="40" ybr="60"'
TRACKS = f"""<annotations><meta><task><source>walk.mp4</source></task></meta><track label="car">
<box frame="0" outside="0" {BOX}/><box frame="2" outside="0" {BOX}/>
<box frame="3" outside="1" {BOX}/></track></annotations>"""


def film(name):
    with av.open(name, "w") as container:
        stream = container.add_stream("mpeg4", width=100, height=80)
        for _ in range(4):
            container.mux(stream.encode(av.VideoFrame(100, 80, "yuv420p")))
        container.mux(stream.encode())
    return Path(name)


def frames(path, **options):
    return [(image.path.name, image.frame) for image in read_labels(path, **options).images]


@pytest.mark.parametrize(("name", "content"), [("walk_gt.txt", MOT), ("l.xml", TRACKS)])
def test_labelled_frames_of_the_named_video_count_from_zero(write, name, content):
    film("walk.mp4")
    film("other.mp4")
    assert frames(write(name, content)) == [("walk.mp4", 0), ("walk.mp4", 2)]
    assert [box for _, *box in objects(name)] == [[10, 20, 40, 60]] * 2


def test_two_videos_need_a_choice(write):
    path, _, second = write("gt.txt", MOT), film("one.mp4"), film("two.mp4")
    assert "could mean" in refusal(path)
    assert frames(path, images=second)[0] == ("two.mp4", 0)
    assert "is a video" in refusal(path, images=second, background=[Path("one.mp4")])


@pytest.mark.parametrize("first", [0, 1])
def test_a_sequence_of_stills_may_count_from_zero_or_one(write, first):
    for number in range(first, first + 3):
        write(f"seq/img1/{number}.jpg")
    write("seq/gt/gt.txt", MOT)
    write("seq/det/det.txt", MOT)
    assert frames(Path("seq")) == [(f"{first}.jpg", None), (f"{first + 2}.jpg", None)]
    Path(f"seq/img1/{first + 2}.jpg").unlink()
    assert f"no picture numbered {first + 2}" in refusal("seq")


def test_mot_classes_are_named_and_flagged_rows_ignored(write):
    film("walk.mp4")
    write("labels.txt", "bus\ncar\n")
    path = write("gt.txt", "1,1,10,20,30,40,1,2,1\n1,2,0,0,5,5,0,1,1\n1,3,500,0,5,5,1,2,0")
    assert objects(path) == CAR
    assert read_labels(path).images[0].ignored_names == (None, None)


def test_mot_frames_from_zero_are_refused(write):
    message = refusal(write("gt.txt", "0,1,10,20,30,40"))
    assert message == "gt.txt, line 1: expected a whole number from 1, found 0"


def test_cvat_images_may_be_frames_of_a_video(write):
    image = f'<image id="2" name="frame_000002"><box label="car" {BOX}/></image>'
    path = write("l.xml", f"<annotations>{image}</annotations>")
    assert frames(path, images=film("walk.mp4")) == [("walk.mp4", 2)]

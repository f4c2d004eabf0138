import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import islice

import cv2
import numpy as np
import pytest

from foveate.operators.frame import Frame
from foveate.operators.picture import Picture
from foveate.operators.sources import Camera, Replay, describe
from foveate.operators.sources.clock import RateCap, StreamClock
from foveate.operators.sources.decoding import Video
from foveate.operators.sources.faults import FaultFinder
from foveate.stream.protocols import InputError
from tests.operators.sources.making import distance, landscape, noise, read_all, video
from tests.servers import HOST, PASSWORD, USER, MediaMtx, Publisher, camera_clip, free_port, until

START = 1.8e9


@pytest.fixture
def wall(monkeypatch):
    """A clock that moves only when it is set, or slept on."""
    now, sleep, tester = [START], time.sleep, threading.current_thread()

    def sleep_on_it(seconds):
        if threading.current_thread() is tester:
            now.append(now.pop() + seconds)
        else:
            sleep(seconds)

    monkeypatch.setattr(time, "time", lambda: now[0])
    monkeypatch.setattr(time, "monotonic", lambda: now[0] - START)
    monkeypatch.setattr(time, "sleep", sleep_on_it)
    return now


def dates(wall, arrivals, stamps, paced=False):
    clock, times = StreamClock(paced), []
    for arrival, stamp in zip(arrivals, stamps, strict=True):
        wall[0] = max(wall[0], START + arrival)
        times.append(clock.date(stamp) - START)
        assert times[-1] <= wall[0] - START + 0.01
    return np.array(times)


def test_live_times_keep_the_streams_spacing_through_jitter(wall):
    stamps = np.cumsum(np.tile([0.04, 0.04, 0.2], 100))
    delays = np.random.default_rng(0).exponential(0.05, 300)
    times = dates(wall, stamps + delays, stamps + 77)
    assert (np.diff(times) > 0).all()
    assert times[100:] == pytest.approx(stamps[100:], abs=0.02)


@pytest.mark.parametrize("rate", [0.9995, 1.0005])
def test_live_times_follow_the_wall_clock_through_drift_and_jumps(wall, rate):
    arrivals = np.arange(6000.0)
    stamps = arrivals * rate + 500 * (arrivals > 5000) - 4000 * (arrivals > 5500)
    assert dates(wall, arrivals, stamps) == pytest.approx(arrivals, abs=0.01)


def test_frames_that_come_a_segment_at_a_time_are_played_out_evenly(wall):
    stamps = np.arange(60) / 10
    assert dates(wall, stamps // 2 * 2, stamps, paced=True) == pytest.approx(stamps, abs=1e-3)


@pytest.mark.parametrize(
    ("rate", "cap", "passed"), [(30, 5, 50), (25, 10, 100), (30, 30, 300), (5, 30, 50)]
)
def test_a_cap_passes_so_many_frames_a_second(rate, cap, passed):
    times = (
        START + np.arange(10 * rate) / rate + np.random.default_rng(0).normal(0, 3e-4, 10 * rate)
    )
    assert sum(map(RateCap(cap).admits, times)) == passed


def test_a_replay_can_be_capped(tmp_path, wall):
    places = [frame.place for frame in Replay(video(tmp_path / "a.mp4"), fps=2.5).read(7)]
    assert [place.frame for place in places] == [7, 8, 9]
    assert [place.time - START for place in places] == pytest.approx([0, 0.4, 0.8], abs=1e-5)


@pytest.mark.parametrize("name", ["a.mp4", "a.avi", "a.ts"])
def test_key_frames_only_decodes_nothing_else(tmp_path, wall, monkeypatch, name):
    path = video(tmp_path / name, [landscape()] * 18)
    replay, decoded, decode = Replay(path, loop=True, keys_only=True), [], Video._decode_packet

    def counting(self, packet):
        decoded.append(packet)
        return decode(self, packet)

    monkeypatch.setattr(Video, "_decode_packet", counting)
    times = [frame.place.time - START for frame in islice(replay.read(0), 5)]
    assert times == pytest.approx([0, 0.6, 1.2, 1.8, 2.4], abs=1e-5)
    assert sum(packet is not None for packet in decoded) == 5


@pytest.mark.parametrize("codec", ["libx265", "libvpx-vp9", "libsvtav1", "mjpeg"])
def test_other_codecs_are_read(tmp_path, codec):
    still = landscape(128, 96)
    frames = read_all(video(tmp_path / "a.mkv", [still] * 3, codec, full_range=True))
    assert [distance(frame.picture, still) < 5 for frame in frames] == [True] * 3


def faults(pictures):
    finder = FaultFinder()
    return [finder.examine(Picture((each,)), START + n) for n, each in enumerate(pictures)]


def test_a_black_or_frozen_picture_is_noticed_despite_the_cameras_clock_on_it():
    def captioned(pixels, number):
        return cv2.putText(pixels.copy(), f"12:00:{number}", (4, 16), 0, 0.5, 255)

    lively = [noise(360, 640, low=98, high=102, seed=seed) for seed in range(40)]
    dark = [captioned(noise(360, 640, low=14, high=20, seed=n), n) for n in range(5)]
    stuck = [captioned(lively[0], n) for n in range(32)]
    expected = [None] * 43 + ["black"] * 2 + [None] * 30 + ["frozen"] * 2 + [None]
    assert faults([*lively, *dark, *stuck, lively[1]]) == expected


def test_mjpeg_over_http_is_dated_by_arrival_for_want_of_stamps(wall):
    jpeg = cv2.imencode(".jpg", noise(96, 128, 3))[1].tobytes()
    part = b"--cut\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(jpeg)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=cut")
            self.end_headers()
            self.wfile.write((part + jpeg + b"\r\n") * 5)

    with HTTPServer((HOST, 0), Handler) as server:
        threading.Thread(target=server.handle_request).start()
        times = []
        for frame in islice(Camera(f"http://{HOST}:{server.server_port}/video").read(0), 5):
            times.append(frame.place.time - START)
            time.sleep(0.5)
    assert times == pytest.approx([0, 0.5, 1, 1.5, 2], abs=1e-3)


@pytest.mark.parametrize(
    ("url", "cause"),
    [("v4l2://{}/video0?framerate=5", "No such file"), ("v4l2://{}?zoom=2", "zoom is none of")],
)
def test_a_usb_camera_that_cannot_be_opened_says_why(tmp_path, url, cause):
    with pytest.raises(InputError, match=cause):
        describe(url.format(tmp_path))


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cameras")
    clip = camera_clip(folder / "a.h264", [landscape(128, 96)] * 10)
    with MediaMtx(folder, udp=True, hls=True) as server, Publisher(server, "door", clip):
        yield server


def places(camera, count):
    frames = list(islice((item for item in camera.read(0) if isinstance(item, Frame)), count))
    assert distance(frames[-1].picture, landscape(128, 96)) < 5
    return [frame.place for frame in frames]


@pytest.mark.parametrize("transport", ["tcp", "udp"])
def test_rtsp_gives_frames_dated_by_the_wall_clock(server, transport):
    before = time.time()
    times = [place.time for place in places(Camera(server.url("door"), 30, transport), 8)]
    assert before < times[0] < times[-1] < time.time() + 0.01
    assert f"with {transport.upper()}" in (server.folder / "log").read_text()


def test_rtsp_gives_key_frames_alone(server):
    times = [place.time for place in places(Camera(server.url("door"), 30, keys_only=True), 4)]
    assert np.diff(times).max() > 0.5


def test_hls_is_played_at_its_own_pace(server):
    until(lambda: "is converting into HLS" in (server.folder / "log").read_text())
    camera = Camera(f"http://{USER}:{PASSWORD}@{HOST}:{server.hls_port}/door/index.m3u8", 30)
    times = [place.time for place in places(camera, 15)]
    assert times[0] + 1.39 < times[-1] < time.time() + 0.01


def test_info_says_what_a_camera_sends_or_why_it_does_not(server):
    facts = {"kind": "live video", "codec": "h264", "width": 128, "height": 96, "rate": 10}
    assert describe(server.url("door")).items() >= facts.items()
    for url, cause in [
        (server.url("door", password="wr0ng"), "401 Unauthorized"),
        (server.url("nowhere"), "404 Not Found"),
        (f"rtsp://{USER}:{PASSWORD}@{HOST}:{free_port()}/door", "Connection refused"),
    ]:
        with pytest.raises(InputError, match=cause) as failure:
            describe(url)
        assert USER not in str(failure.value)

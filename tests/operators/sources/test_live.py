import re
import threading
import time
import traceback
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import islice

import pytest

from foveate.operators.frame import Frame
from foveate.operators.sources import Camera, Replay, open_inputs
from foveate.operators.urls import redact
from foveate.stream.protocols import InputError, Unreadable
from tests.operators.sources.making import TILING, landscape, video

SECRET = "hunter2"


@pytest.fixture
def address(tmp_path):
    """A loopback server: /clip plays, /stall plays and then hangs, /silent never answers."""
    clip = video(tmp_path / "a.ts", [landscape(seed=seed) for seed in range(120)]).read_bytes()
    over = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            route = self.path.partition("?")[0]
            if route == "/denied" or "Authorization" not in self.headers:
                self.send_response(401)
                self.send_header("WWW-Authenticate", 'Basic realm="camera"')
                self.end_headers()
                return
            if route != "/silent":
                self.send_response(200)
                self.send_header("Content-Length", len(clip) * (1 if route == "/clip" else 2))
                self.end_headers()
                self.wfile.write(clip)
            if route != "/clip":
                over.wait()

        def log_message(self, *_):
            """The server's own log would show the secrets."""

        def parse_request(self):
            if b"RTSP/" in self.raw_requestline:
                over.wait()
                return False
            return super().parse_request()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"admin:{SECRET}@127.0.0.1:{server.server_port}"
        over.set()
        server.shutdown()


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.delenv("http_proxy", raising=False)


def test_a_camera_gives_frames_in_unix_time(address):
    source = open_inputs([f"http://{address}/clip?token={SECRET}"], TILING)
    before = time.time()
    places = [frame.place for part in source.parts(0) for frame in part.read(5)]
    assert source.live
    assert [place.frame for place in places] == list(range(5, 125))
    assert before <= places[0].time <= places[-1].time <= time.time() + 0.1
    assert SECRET not in repr([places, source, source.fingerprint, source.describe()])


def test_a_stalled_stream_times_out(address):
    first, *_, last = Camera(f"http://{address}/stall", timeout=1).read(0)
    assert isinstance(first, Frame)
    assert isinstance(last, Unreadable)
    assert "timed out" in last.reason
    assert SECRET not in last.reason


@pytest.mark.parametrize("url", ["http://{}/denied", "http://{}/silent", "rtsp://{}/silent"])
def test_a_failure_to_connect_names_the_camera_without_its_secrets(address, capfd, url):
    camera = Camera(url.format(address) + f"?token={SECRET}", timeout=0.3)
    with pytest.raises(InputError, match=r"://127\.0\.0\.1:") as failure:
        next(camera.read(0))
    assert failure.value.__context__ is None
    assert SECRET not in repr([traceback.format_exception(failure.value), capfd.readouterr()])


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("rtsp://me:pass@camera:554/door", "rtsp://camera:554/door"),
        ("rtsp://me:p@s/s@camera/door", "rtsp://camera/door"),
        ("rtsp://me:p#ss@camera/door", "rtsp://..."),
        ("https://camera/door.m3u8?signature=pass", "https://camera/door.m3u8"),
        ("https://camera/door?user=me@home&key=pass", "https://..."),
        ("rtsp://camera/live/user=me_password=pass/1", "rtsp://camera/live/..."),
        ("rtsp://camera/h264Preview_01_main", "rtsp://camera/h264Preview_01_main"),
        ("rtsp://camera/Streaming/Channels/101", "rtsp://camera/Streaming/Channels/101"),
        ("rtsp:/me:pass@camera/door", "rtsp://camera/door"),
    ],
)
def test_secrets_are_cut_from_a_url(url, shown):
    assert redact(url) == shown


@pytest.mark.parametrize("key", ["Zk3vTqLw8RbNxPd", "0b9e4c1a-77d2-4f0e-9a63-5c2d8e1f40a"])
def test_a_key_in_a_cameras_path_is_hidden_but_still_tells_cameras_apart(key):
    names = {Camera(f"rtsps://recorder:7441/{key}{last}?enableSrtp").name for last in "12"}
    assert len(names) == 2
    assert all(re.fullmatch(r"rtsps://recorder:7441/~\w{6}", name) for name in names)


@pytest.mark.parametrize("inputs", [["ftp://{}/a"], ["http://{}/a.tif"], ["http://{}/clip"] * 2])
def test_unusable_urls_are_refused_without_their_secrets(address, inputs):
    with pytest.raises(InputError) as refusal:
        open_inputs([url.format(address) for url in inputs], TILING)
    assert SECRET not in str(refusal.value)


def test_a_replay_keeps_the_files_pace_across_loops(tmp_path, monkeypatch):
    source = Replay(video(tmp_path / "a.mp4"), loop=True, speed=2)
    slept = []
    monkeypatch.setattr(time, "sleep", slept.append)
    monkeypatch.setattr(time, "monotonic", lambda: sum(slept))
    assert [frame.place.frame for frame in islice(source.read(0), 30)] == list(range(30))
    assert slept == pytest.approx([0] + [0.05] * 29)


def test_a_replay_of_a_missing_file_is_refused_at_once(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        Replay(tmp_path / "a.mp4")

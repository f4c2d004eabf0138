"""Real servers for tests and benchmarks, which listen on loopback alone."""

import getpass
import json
import os
import shutil
import signal
import socket
import subprocess
import threading
import time
from contextlib import ExitStack, suppress
from fractions import Fraction
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

import av
import psutil
import pytest
import yaml
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

HOST = "127.0.0.1"
USER, PASSWORD = "viewer", "s3cr3tw0rd"
PATIENCE = 60


def until(condition, patience=PATIENCE):
    deadline = time.monotonic() + patience
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return value


def free_port(kind=socket.SOCK_STREAM):
    with socket.socket(type=kind) as probe:
        probe.bind((HOST, 0))
        return probe.getsockname()[1]


def program(name):
    """Debian puts servers in a folder that is not on every user's PATH."""
    path = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
    return path or pytest.skip(f"needs {name} on the PATH")


class Server:
    def __init__(self, folder):
        folder.mkdir(exist_ok=True)
        self.folder, self.port, self.process = folder, free_port(), None

    def start(self):
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(self.command, cwd=self.folder, stdout=log, stderr=log)
        until(self._listens)
        if {each.laddr.ip for each in psutil.Process(self.process.pid).net_connections()} != {HOST}:
            self.stop()
            pytest.fail(f"{self.command[0]} listens beyond loopback: turn its new protocol off")

    def stop(self, how=signal.SIGKILL):
        self.process.send_signal(how)
        self.process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def _listens(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        with socket.socket() as probe:
            return probe.connect_ex((HOST, self.port)) == 0


class MediaMtx(Server):
    """RTSP over TCP, and if asked over UDP and HLS too. Reading takes the password."""

    def __init__(self, folder, udp=False, hls=False):
        super().__init__(folder)
        self.hls_port, rtp = free_port(), free_port(socket.SOCK_DGRAM) & ~1
        off = ("api", "metrics", "pprof", "playback", "rtmp", "webrtc", "srt")
        settings = dict.fromkeys(off, False) | {
            "rtspAddress": f"{HOST}:{self.port}",
            "rtspTransports": ["tcp", "udp"] if udp else ["tcp"],
            "rtpAddress": f"{HOST}:{rtp}",
            "rtcpAddress": f"{HOST}:{rtp + 1}",
            "hls": hls,
            "hlsAddress": f"{HOST}:{self.hls_port}",
            "hlsVariant": "mpegts",
            "hlsAlwaysRemux": True,
            "readTimeout": "60s",
            "authInternalUsers": [
                {"user": "any", "permissions": [{"action": "publish"}]},
                {"user": USER, "pass": PASSWORD, "permissions": [{"action": "read"}]},
            ],
            "paths": {"all_others": None},
        }
        (folder / "mediamtx.yml").write_text(yaml.safe_dump(settings))
        self.command = [program("mediamtx"), "mediamtx.yml"]

    def url(self, path, password=PASSWORD):
        return f"rtsp://{USER}:{password}@{HOST}:{self.port}/{path}"


class Publisher(threading.Thread):
    """Plays `clip`, raw H.264 with no B-frames, to a server for ever, as a camera would.

    Set `clip` to change the picture, `stalled` to fall silent, and `damage` to spoil some packets.
    """

    def __init__(self, server, path, clip, rate=10):
        super().__init__(daemon=True)
        self.clip, self.stalled, self.damage = clip, False, 0
        self._url, self._rate = f"rtsp://{HOST}:{server.port}/{path}", rate
        self._over, self.on_air = threading.Event(), threading.Event()

    def __enter__(self):
        self.start()
        assert self.on_air.wait(PATIENCE)
        return self

    def __exit__(self, *_):
        self._over.set()
        self.join(5)

    def run(self):
        while not self._over.wait(0.1):
            with suppress(av.FFmpegError), ExitStack() as session:
                output = av.open(self._url, "w", "rtsp", options={"rtsp_transport": "tcp"})
                session.enter_context(output)
                with av.open(str(self.clip)) as source:
                    stream = output.add_stream_from_template(source.streams.video[0])
                self._play(output, stream)

    def _play(self, output, stream):
        began = time.monotonic()
        for number, data in zip(count(), self._packets()):
            if self._over.wait(began + number / self._rate - time.monotonic()):
                return
            if self.stalled:
                continue
            if self.damage:
                self.damage -= 1
                data = data[: len(data) // 2] + b"\xff" * 8
            packet = av.Packet(data)
            packet.stream, packet.time_base = stream, Fraction(1, self._rate)
            packet.pts = packet.dts = number
            output.mux(packet)
            self.on_air.set()

    def _packets(self):
        while True:
            with av.open(str(clip := self.clip)) as source:
                for packet in source.demux():
                    if clip != self.clip:
                        break
                    if packet.size:
                        yield bytes(packet)


def camera_clip(path, pictures, rate=10, **options):
    """Raw H.264 as cameras make it: no B-frames, and a key frame each second."""
    with av.open(str(path), "w", "h264") as container:
        settings = {"preset": "veryfast", "bf": "0", "g": str(rate), "threads": "1"} | options
        stream = container.add_stream("libx264", rate, settings)
        for number, rgb in enumerate(pictures):
            if number == 0:
                stream.codec_context.height, stream.codec_context.width = rgb.shape[:2]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(rgb, "rgb24")))
        container.mux(stream.encode(None))
    return path


class Mosquitto(Server):
    """A broker with a password, which keeps its sessions over an orderly restart."""

    def __init__(self, folder, settings=""):
        super().__init__(folder)
        self.command = [program("mosquitto"), "-c", "mosquitto.conf"]
        passwords = [program("mosquitto_passwd"), "-b", "-c", "passwords", USER, PASSWORD]
        subprocess.run(passwords, cwd=folder, check=True)
        (folder / "mosquitto.conf").write_text(
            f"listener {self.port} {HOST}\nuser {getpass.getuser()}\n"
            f"password_file passwords\npersistence true\n{settings}\n"
        )
        self.url = f"mqtt://{USER}:{PASSWORD}@{HOST}:{self.port}"


class Subscriber:
    """Hears every topic, and is given what it missed while it was away."""

    def __init__(self, broker):
        self.messages, ready = [], threading.Event()
        self._client = client = Client(CallbackAPIVersion.VERSION2, "test", clean_session=False)
        client.username_pw_set(USER, PASSWORD)
        client.reconnect_delay_set(0.1, 0.2)
        client.on_message = lambda _, __, each: self.messages.append((each.topic, each.payload))
        client.on_subscribe = lambda *_: ready.set()
        client.connect(HOST, broker.port)
        client.subscribe("#", qos=1)
        client.loop_start()
        assert ready.wait(PATIENCE)

    def on(self, topic):
        return [payload for name, payload in list(self.messages) if name == topic]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._client.disconnect()
        self._client.loop_stop()


class Receiver(ThreadingHTTPServer):
    """A webhook's other end. `answer` gives the status for an event; None is a long silence."""

    def __init__(self):
        self.accepted, self.requests, self.answer = [], [], lambda event: 204
        self.over, receiver = threading.Event(), self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                event = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                status = receiver.answer(event)
                receiver.requests.append((self.path, self.headers))
                if status is None:
                    receiver.over.wait()
                    return
                if status == 204:
                    receiver.accepted.append(event)
                self.send_response(status)
                self.send_header("Location", "/elsewhere")
                self.end_headers()

            def log_message(self, *_):
                """The server's own log would show the secrets."""

        super().__init__((HOST, 0), Handler)
        self.url = f"http://{USER}:{PASSWORD}@{HOST}:{self.server_port}/hook/{PASSWORD}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.over.set()
        self.shutdown()
        self.server_close()

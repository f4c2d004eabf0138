"""What viewers cost a stream that runs as fast as it can: `python -m benchmarks.viewers`"""

import socket
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import yaml
from urllib3 import HTTPConnectionPool

import foveate
from benchmarks.common import DATA, TASKS, begin, print_table, shipped_model

VIEWERS, ROUNDS = 5, 3
LAP = 300
"""Frames: twice through the clip."""


def watch(port: int, stop: threading.Event) -> None:
    """As the page does."""
    pool, shown = HTTPConnectionPool("127.0.0.1", port), None
    while not stop.wait(0.15):
        view = pool.request("GET", "/api/streams/s/view").json()
        if view and view["view"] != shown:
            shown = view["view"]
            pool.request("GET", f"/api/streams/s/views/{shown}.jpg")


def main() -> None:
    clips = [str(DATA / "video" / "pedestrians_1080p.h264")] * 100
    stream = {"source": {"files": clips}, "model": str(shipped_model(TASKS["campus_people"]))}
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "viewers.yaml")
        config.write_text(
            yaml.safe_dump({"streams": {"s": stream | {"sinks": "s.jsonl"}}, "http": {"port": 0}})
        )
        with foveate.serve(config) as service:

            def lap() -> float:
                goal, started = service.monitors["s"].count + LAP, time.monotonic()
                while service.monitors["s"].count < goal:
                    time.sleep(0.02)
                return LAP / (time.monotonic() - started)

            def watched() -> float:
                stop = threading.Event()
                with socket.create_connection(("127.0.0.1", service.port)) as stalled:
                    stalled.sendall(
                        b"GET /api/streams/s/detections HTTP/1.1\r\nHost: localhost\r\n\r\n"
                    )
                    for _ in range(VIEWERS - 1):
                        threading.Thread(target=watch, args=[service.port, stop]).start()
                    rate = lap()
                stop.set()
                return rate

            watched()
            alone, beside = np.mean([(lap(), watched()) for _ in range(ROUNDS)], axis=0)
    print_table(
        ["frames a second", "with five viewers", "share"], [[alone, beside, beside / alone]]
    )


if __name__ == "__main__":
    begin()
    main()

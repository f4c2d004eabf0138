"""How many 1080p cameras this machine carries: `python -m benchmarks.cameras [PART...]`

Cameras are H.264 over RTSP from MediaMTX, whose own work, and its publishers', is on the same
cores. A load is carried if 99% of frames are delivered. Latency runs from a frame's own time
(when it would leave the decoder if nothing were waiting) until a sink has its tracked result.
"""

import signal
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from benchmarks.common import TASKS, WORK, begin, print_table, shipped_model
from benchmarks.footage import VIDEO, frames_of
from foveate.deployments.detection import make_detector
from foveate.deployments.pipeline import detection_stream
from foveate.deployments.placement import Placement
from foveate.operators.frame import Result
from foveate.operators.sources import Camera
from foveate.operators.tracking.lookout import Lookout
from foveate.operators.tracking.tracker import Tracker
from foveate.operators.tracking.zones import Zone
from foveate.stream import Engine
from tests.servers import MediaMtx, Publisher, camera_clip, until

CARRIED = 0.99
SETTLING, MEASURED = 3.0, 6.0
"""Seconds at each load."""
LOADS = {30: (1, 2, 3, 4, 6, 8), 5: (4, 8, 12, 16, 20, 24, 32)}
RECONNECTING = 12
OUTAGE = 7.0
"""Seconds: long enough for the wait between attempts to reach its longest."""
CLIP_FRAMES = 60
STARTING = 300.0
"""Seconds to allow for actors to start, and to compile on a cold cache."""


@dataclass
class Stopwatch:
    """A `Sink` that notes when each frame arrived, and when its result did."""

    times: list[tuple[float, float]] = field(default_factory=list)

    def write(self, result: Result) -> None:
        self.times.append((result.place.time or 0, time.time()))

    def open(self, state: None = None) -> None:
        """It keeps nothing."""

    commit = finish = close = open


@dataclass
class Site:
    """Cameras at one rate. All show the same feed, from the server's one publisher."""

    engine: Engine
    server: MediaMtx
    rate: int
    watches: list[Stopwatch] = field(default_factory=list)

    def resize(self, cameras: int) -> None:
        detector = make_detector(shipped_model(TASKS["campus_people"]), {}, crops=True)
        while len(self.watches) > cameras:
            self.watches.pop()
            self.engine.remove(str(len(self.watches)))
        while len(self.watches) < cameras:
            name, watch = str(len(self.watches)), Stopwatch()
            lookout = Lookout(name, Tracker(detector.threshold, live=True), [Zone("view")])
            camera = Camera(self.server.url("feed"))
            self.engine.add(detection_stream(name, camera, detector, [watch], tracking=lookout))
            self.watches.append(watch)
        until(lambda: all(watch.times for watch in self.watches), STARTING)

    def measure(self, cameras: int) -> list[float]:
        """Cameras, the share of frames delivered, and median and 99th-percentile milliseconds."""
        self.resize(cameras)
        time.sleep(SETTLING)
        began = time.time()
        time.sleep(MEASURED + 1)
        times = np.concatenate([watch.times for watch in self.watches])
        arrived, done = times[(times[:, 0] >= began) & (times[:, 0] < began + MEASURED)].T
        # Whole periods, lest a frame on the window's edge pass for one that was dropped.
        periods = (
            max(round(np.ptp(arrived) * self.rate), MEASURED * self.rate - 2) if len(arrived) else 1
        )
        share = min(len(arrived) / (cameras * (periods + 1)), 1.0)
        latencies = np.quantile(done - arrived, [0.5, 0.99]) if len(arrived) else [np.nan] * 2
        return [cameras, share, *(1000 * float(each) for each in latencies)]


@contextmanager
def site(rate: int) -> Iterator[Site]:
    clip = WORK / f"camera-{rate}.h264"
    if not clip.exists():
        frames = islice(frames_of(VIDEO / "pedestrians_1080p.h264"), CLIP_FRAMES)
        camera_clip(clip, (rgb for _, rgb in frames), rate, b=f"{1 + rate / 10}M")
    with ExitStack() as running:
        server = running.enter_context(MediaMtx(WORK / "mediamtx"))
        running.enter_context(Publisher(server, "feed", clip, rate))
        engine = running.enter_context(Placement("ray").engine())
        yield Site(engine, server, rate)


def capacity(rate: int) -> None:
    rows, carried = [], 0
    with site(rate) as cameras:
        for load in LOADS[rate]:
            rows.append(cameras.measure(load))
            if rows[-1][1] < CARRIED:
                break
            carried = load
    print_table([f"cameras at {rate} a second", "delivered", "median ms", "99th ms"], rows)
    half = max(row for row in rows if row[0] <= max(carried / 2, rows[0][0]))
    print(f"Carried: {carried}. With {half[0]}, the 99th percentile is {half[3]:.0f} ms.\n")


def reconnect() -> None:
    with site(5) as cameras:
        cameras.resize(RECONNECTING)
        cameras.server.stop(signal.SIGKILL)
        time.sleep(OUTAGE)
        cameras.server.start()
        back = time.time()
        until(lambda: all(watch.times[-1][0] > back for watch in cameras.watches))
        gaps = [min(done for at, done in w.times if at > back) - back for w in cameras.watches]
        _, *after = cameras.measure(RECONNECTING)
    print_table(
        ["reconnecting", "first back, s", "last back, s", "then delivered", "median ms", "99th ms"],
        [[RECONNECTING, min(gaps), max(gaps), *after]],
    )


PARTS = {"30": lambda: capacity(30), "5": lambda: capacity(5), "reconnect": reconnect}

if __name__ == "__main__":
    begin()
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()

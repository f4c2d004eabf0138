"""Four streams through `foveate run` for a long time: does anything grow?

python -m benchmarks.soak [MINUTES]
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
import yaml

from benchmarks.common import DATA, TASKS, begin, print_table, shipped_model

CLIPS = {
    "traffic": ("traffic_1080p_vp9.mp4", "drone_1080p", 0.1),
    "street": ("pedestrians_1080p.h264", "campus_people", 0.06),
    "campus": ("pets09.avi", "campus_people", 0.5),
    "tarmac": ("car_detection.mp4", "drone_1080p", 0.4),
}
"""Clip, task, and the speed of its replay: slow enough for two cores to have room."""
WARM_UP = 0.15
SAMPLE_SECONDS = 10


def megabytes(process: psutil.Process) -> float:
    """Its share of private and shared memory. Libraries' pages vary with other programs' use."""
    lines = Path(f"/proc/{process.pid}/smaps_rollup").read_text().splitlines()
    return sum(int(x.split()[1]) for x in lines if x.startswith(("Pss_Anon", "Pss_Shmem"))) / 1e3


def sample(service: psutil.Process) -> list[float]:
    family = [service, *service.children(recursive=True)]
    held = {path.resolve() for p in family for path in Path(f"/proc/{p.pid}/fd").iterdir()}
    folders = [path for path in held if path.name.startswith("foveate-run-")]
    return [
        sum(map(megabytes, family)),
        sum(process.num_fds() for process in family),
        sum(process.num_threads() for process in family),
        len(family),
        sum(1 for folder in folders for _ in folder.rglob("*")),
    ]


def main(minutes: float) -> None:
    begin()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        streams = {
            stream: {
                "source": {"replay": str(DATA / "video" / clip), "speed": speed},
                "model": str(shipped_model(TASKS[task])),
                "sinks": [f"{stream}.jsonl"],
            }
            for stream, (clip, task, speed) in CLIPS.items()
        }
        config = folder / "soak.yaml"
        config.write_text(yaml.safe_dump({"streams": streams, "http": {"port": 0}}))
        with (folder / "log").open("w") as log:
            service = psutil.Popen(
                [sys.executable, "-m", "foveate", "run", config],
                stdout=subprocess.DEVNULL,
                stderr=log,
            )
        try:
            time.sleep(60 * minutes * WARM_UP)
            samples = []
            for _ in range(round(60 * minutes * (1 - WARM_UP) / SAMPLE_SECONDS)):
                samples.append(sample(service))
                time.sleep(SAMPLE_SECONDS)
            family = [service, *service.children(recursive=True)]
            memory = [[" ".join(p.cmdline())[:24], megabytes(p)] for p in family]
        finally:
            service.terminate()
            service.wait()
        records = map(json.loads, (folder / "log").read_text().splitlines())
        ends = [each for each in records if each["message"].endswith(": stopped")]
    first, last = np.median(samples[:5], axis=0), np.median(samples[-5:], axis=0)
    print_table(
        ["", "memory MB", "handles", "threads", "processes", "temporary files"],
        [["after warm-up", *first], ["at the end", *last], ["growth %", *100 * (last / first - 1)]],
    )
    keys = ["stream", "delivered", "dropped", "failed"]
    print_table(keys, ([each[key] for key in keys] for each in ends))
    print_table(["process", "MB"], memory)


if __name__ == "__main__":
    main(float(sys.argv[1]) if sys.argv[1:] else 30)

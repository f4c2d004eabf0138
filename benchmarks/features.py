"""Each feature as a whole command, and as a call in a Python that has made it before.

python -m benchmarks.features [WORD ...]    # only the rows with one of these words
"""

import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import foveate
from benchmarks import large_scenes, loads
from benchmarks.common import begin, command_seconds, print_table, seconds_of

GIGAPIXEL_SIDE = 32_000
QUICK = 3.0
"""Seconds below which the better of two runs is given."""


class Job(NamedTuple):
    name: str
    command: Callable[[], list[Any]]
    call: Callable[[], object] | None


def jobs() -> Iterator[Job]:
    path, out, (pixels, _) = large_scenes.boat_model("tuned"), loads.FOLDER, loads.sea()
    model = foveate.load(path)

    def detect(name: str, source: Any, output: str = "a.jsonl", **flags: bool) -> Job:
        switches = [f"--{flag}" for flag in flags]
        return Job(
            f"detect: {name}",
            lambda: ["detect", path, source, "-o", out / output, *switches],
            lambda: foveate.detect(model, source, out / output, **flags),
        )

    for width, height in (160, 120), (1920, 1080), (3840, 2160):
        yield detect(f"a photo of {width} x {height}", loads.photo("a", pixels[:height, :width]))
    for count in 0, 200, 2000:
        yield detect(f"10 megapixels with {count:,} boats", loads.photo("a", loads.crowd(count)))
    labels, clip = loads.labelled(100), loads.clip(1920, 1080, 150)
    yield detect("100 photos of 1000 x 520", labels.parent)
    yield detect("150 frames of 1080p", clip)
    yield detect("the same, tracked", clip, track=True)
    yield detect("the same, to an annotated video", clip, "a.mp4")
    yield detect("60 frames of 4K", loads.clip(3840, 2160, 60))
    layer = out / "a.gpkg"
    yield detect(
        "a gigapixel, to a GeoPackage", large_scenes.scene(GIGAPIXEL_SIDE, "tiled"), "a.gpkg"
    )
    yield Job(
        "count: the boats of that gigapixel", lambda: ["count", layer], lambda: foveate.count(layer)
    )
    for streams in 1, 4, 32:

        def config(streams: int = streams) -> Any:
            return loads.service(path, loads.clip(1280, 720, 60), streams)

        name = f"run: {streams} x 60 frames of 720p, Ray's start included"
        yield Job(name, lambda: ["run", config()], lambda: foveate.run(config()))
    yield Job(
        "eval: 100 photos", lambda: ["eval", path, labels], lambda: foveate.evaluate(model, labels)
    )
    yield Job(
        "eval: the same, with a report",
        lambda: ["eval", path, labels, "--report", out / "a.html"],
        lambda: foveate.evaluate(model, labels, report=out / "a.html"),
    )
    yield Job(
        "snapshot: 150 frames of 1080p",
        lambda: ["snapshot", clip, "-o", loads.fresh_folder()],
        lambda: foveate.snapshot(clip, loads.fresh_folder()),
    )
    onnx = out / "a.onnx"
    yield Job("export", lambda: ["export", path, "-o", onnx], lambda: foveate.export(model, onnx))
    yield Job("info", lambda: ["info", path], lambda: foveate.info(path))
    few = loads.labelled(6)
    yield Job("learn: 48 more boats", lambda: ["learn", path, few, "-o", out / "a.fov"], None)
    yield Job("train: 48 boats", lambda: ["train", few, "--overhead", "-o", out / "a.fov"], None)


def best_seconds(run: Callable[[], float]) -> float:
    return min(first, run()) if (first := run()) < QUICK else first


def main(words: list[str]) -> None:
    rows = []
    for name, command, call in jobs():
        if not words or any(word in name for word in words):
            whole = best_seconds(lambda: command_seconds(*command()))  # noqa: B023
            rows.append([name, whole, best_seconds(lambda: seconds_of(call)) if call else ""])  # noqa: B023
    print_table(["seconds", "command", "Python"], rows)


if __name__ == "__main__":
    begin()
    main(sys.argv[1:])

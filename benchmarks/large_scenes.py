"""Time and memory on large scenes.

python -m benchmarks.large_scenes [tiled] [striped] [kill] [--side 40000]
"""

import argparse
import struct
import subprocess
import sys
import time
import zlib
from pathlib import Path

import numpy as np
from rasterio.crs import CRS

import foveate
from benchmarks.common import WORK, begin, print_table
from foveate.deployments.harbour import Harbour

PERIOD, BLOCK, PIXEL = 1024, 512, 0.5


def boat_model(recipe: str) -> Path:
    path = WORK / f"boats-{Path(recipe).stem}.fov"
    if not path.exists():
        labels = Harbour(0, (1000, 520)).save_labelled(WORK / "boats", range(6))
        foveate.train(labels, path, overhead=True, recipe=recipe)
    return path


def scene(side: int, layout: str) -> Path:
    """A deflated TIFF of one repeated harbour. Equal blocks share their bytes, so it is quick to
    write and small on disk, but each must be decoded like any other."""
    path, pixels = WORK / f"{layout}-{side}.tif", Harbour(7, (PERIOD, PERIOD)).frame(1.0)[0]
    if layout == "tiled":
        each, across = PERIOD // BLOCK, -(-side // BLOCK)
        blocks = pixels.reshape(each, BLOCK, each, BLOCK, 3).swapaxes(1, 2).reshape(each**2, -1)
        order = [y % each * each + x % each for y, x in np.ndindex(across, across)]
        shape, tags = {322: [BLOCK], 323: [BLOCK]}, (324, 325)
    else:
        # The shifts keep deflate from noticing that a row repeats.
        rolled = [np.roll(pixels, 260 * turn, axis=0) for turn in range(-(-side // PERIOD))]
        blocks, order = np.hstack(rolled)[:, :side], np.arange(side) % PERIOD
        shape, tags = {278: [1]}, (273, 279)
    packed = [zlib.compress(block.tobytes(), 1) for block in blocks]
    lengths = np.array(list(map(len, packed)))
    offsets = 8 + lengths.cumsum() - lengths
    picture = {256: [side], 257: [side], 258: [8] * 3, 259: [8], 262: [2], 277: [3]}
    places = dict(zip(tags, (offsets[order], lengths[order]), strict=True))
    _write_tiff(path, b"".join(packed), picture | shape | places)
    path.with_suffix(".tfw").write_text(f"{PIXEL}\n0\n0\n{-PIXEL}\n400000\n3000000\n")
    path.with_suffix(".prj").write_text(CRS.from_epsg(32617).to_wkt())
    return path


def _write_tiff(path: Path, data: bytes, tags: dict) -> None:
    body, entries = bytearray(data + bytes(-len(data) % 4)), []
    for tag, values in sorted(tags.items()):
        single = len(values) == 1
        entries.append(
            struct.pack("<HHII", tag, 4, len(values), values[0] if single else 8 + len(body))
        )
        body += b"" if single else np.asarray(values, "<u4").tobytes()
    directory = struct.pack("<H", len(entries)) + b"".join(entries) + bytes(4)
    path.write_bytes(b"II*\0" + struct.pack("<I", 8 + len(body)) + body + directory)


def start(model: Path, source: Path, output: Path) -> subprocess.Popen:
    command = [sys.executable, "-m", "foveate", "detect", model, source, "-o", output]
    return subprocess.Popen(command, stderr=subprocess.DEVNULL)


def measure(model: Path, source: Path, output: Path) -> tuple[float, float]:
    """Seconds, and peak memory in MB, of the whole command."""
    began, process = time.monotonic(), start(model, source, output)
    peak = 0.0
    while process.poll() is None:
        for line in Path(f"/proc/{process.pid}/status").read_text().splitlines():
            peak = int(line.split()[1]) * 1024 / 1e6 if line.startswith("VmHWM") else peak
        time.sleep(0.02)
    if process.returncode:
        raise SystemExit(f"detect failed on {source}")
    return time.monotonic() - began, peak


def scaling(model: Path, side: int, layout: str) -> None:
    rows = []
    for each in (round(side / 10**0.5), side):
        source = scene(each, layout)
        seconds, peak = measure(model, source, source.with_suffix(".geojson"))
        rows.append((f"{layout} {each}", seconds, peak, *rates(each, seconds)))
    rows.append(("ratio", rows[1][1] / rows[0][1], rows[1][2] / rows[0][2], "", ""))
    print_table(("scene", "seconds", "peak MB", "megapixels/s", "km²/s"), rows)


def kill(model: Path, side: int) -> None:
    calm, output = WORK / f"tiled-{side}.geojson", WORK / "killed.geojson"
    source = scene(side, "tiled")
    if not calm.exists() or calm.stat().st_mtime < model.stat().st_mtime:
        measure(model, source, calm)
    process, half = start(model, source, output), calm.stat().st_size / 2
    while not any(spool.stat().st_size > half for spool in WORK.glob(".killed.*.part")):
        if process.poll() is not None:
            raise SystemExit("detect ended before it could be killed")
        time.sleep(0.02)
    process.kill()
    process.wait()
    seconds, _ = measure(model, source, output)
    same = output.read_bytes() == calm.read_bytes()
    print_table(("killed half-way", "seconds to finish", "same layer"), [(side, seconds, same)])


def rates(side: int, seconds: float) -> tuple[float, float]:
    return side**2 / 1e6 / seconds, (side * PIXEL) ** 2 / 1e6 / seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["tiled", "striped", "kill"])
    parser.add_argument("--side", type=int, default=40_000)
    parser.add_argument("--recipe", default="tuned")
    given = parser.parse_args()
    begin()
    model, side = boat_model(given.recipe), given.side
    measure(model, scene(PERIOD, "tiled"), WORK / "warm.geojson")  # Compiles the kernels.
    parts = {
        "tiled": lambda: scaling(model, side, "tiled"),
        "striped": lambda: scaling(model, side, "striped"),
        "kill": lambda: kill(model, side),
    }
    for name in given.parts:
        parts[name]()


if __name__ == "__main__":
    main()

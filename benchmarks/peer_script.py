"""The peer: the exported layers, run as one would without Foveate. It has no second pass.

python benchmarks/peer_script.py MODEL.onnx INPUT OUTPUT.jsonl latency|throughput|onnxruntime [AUTO]

With AUTO, FFmpeg decodes several frames at once.
It prints how many frames or tiles a second it did, from the first result to the last.
"""

import json
import sys
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import product
from threading import Lock, local

import cv2
import numpy as np

TILE, HALO = 1024, 48
"""In pixels of the finest band."""


def openvino_core():
    # Importing OpenVINO reports usage, unless its telemetry package cannot be imported.
    sys.modules["openvino_telemetry"] = None
    import openvino

    core = openvino.Core()
    core.set_property("CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    return core


def load(path: str, mode: str):
    """The model's facts, and a function from planes to the readout that two threads may call."""
    if mode == "onnxruntime":
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(path, options)
        facts = session.get_modelmeta().custom_metadata_map["foveate"]
        return json.loads(facts), lambda planes: session.run(None, {"planes": planes})[0]
    core, own, turn = openvino_core(), local(), Lock()
    graph = core.read_model(path)

    @cache
    def compiled(shape):
        graph.reshape(shape)
        return core.compile_model(graph, "CPU", {"PERFORMANCE_HINT": mode.upper()})

    def infer(planes):
        if planes.shape not in (requests := vars(own)):
            with turn:
                requests[planes.shape] = compiled(planes.shape).create_infer_request()
        return requests[planes.shape].infer(planes, share_inputs=True, share_outputs=True)[0]

    return json.loads(graph.get_rt_info(["framework", "foveate"]).astype(str)), infer


def as_planes(rgb):
    luma, cr, cb = cv2.split(cv2.cvtColor(rgb, cv2.COLOR_RGB2YCrCb))
    return luma, cb, cr


def frames(path: str, step: float, decoding: str):
    """Each as its planes, its corner, and whether its values are of limited range."""
    if path.endswith(".jpg"):
        yield as_planes(cv2.imread(path, cv2.IMREAD_COLOR_RGB)), (0, 0), False
    elif path.endswith(".tif"):
        import rasterio

        core, side = round(TILE * step), round((TILE + 2 * HALO) * step)
        with rasterio.open(path) as scene:
            for y, x in product(*(range(0, length, core) for length in scene.shape)):
                top, left = min(y, scene.height - side), min(x, scene.width - side)
                bands = scene.read(window=((top, top + side), (left, left + side)))
                yield as_planes(cv2.merge(list(bands))), (left, top), False
    else:
        import av

        with av.open(path) as video:
            video.streams.video[0].codec_context.thread_type = decoding
            for frame in video.decode(video=0):
                rows = (
                    np.frombuffer(p, np.uint8).reshape(p.height, -1)[:, : p.width]
                    for p in frame.planes
                )
                yield tuple(rows), (0, 0), True


FULL_RANGE = np.rint(
    [(np.arange(256) - 16) * 255 / 219, *[(np.arange(256) - 128) * 255 / 224 + 128] * 2]
)
FULL_RANGE = FULL_RANGE.clip(0, 255).astype(np.uint8)


def retina(luma, cb, cr):
    """In OpenCV, where it takes a quarter of the time that it does in the exported graph."""
    mean = cv2.boxFilter(luma, cv2.CV_32F, (15, 15))
    variance = cv2.sqrBoxFilter(luma, cv2.CV_32F, (15, 15)) - mean * mean
    contrast = cv2.divide(
        cv2.subtract(luma, mean, dtype=cv2.CV_32F), cv2.sqrt(variance + 100), scale=24
    )
    channels = (
        cv2.add(contrast, 64, dtype=cv2.CV_8U),
        (luma >> 2) + 32,
        cv2.subtract(cb, 64),
        cv2.subtract(cr, 64),
    )
    return cv2.merge([cv2.min(each, 127) for each in channels])


def detect(planes, corner, limited, facts, infer) -> str:
    found, full, parts = [], np.array(planes[0].shape[::-1]), facts["subcells"]
    for step in facts["steps"]:
        size = np.rint(full / step / 16).astype(int) * 16
        planes = [cv2.resize(plane, size) for plane in planes]
        band = list(map(cv2.LUT, planes, FULL_RANGE)) if limited else planes
        readout = infer((np.stack(band) if facts.get("raw") else retina(*band))[None])[0]
        points = readout.reshape(*readout.shape[:2], parts, parts, -1).swapaxes(1, 2)
        heat = points[..., :-4].max(axis=-1).reshape(len(points) * parts, -1)
        y, x = np.nonzero((heat > facts["least_heat"]) & (heat == cv2.dilate(heat, None)))
        box = points[y // parts, y % parts, x // parts, x % parts, -4:]
        middles = (np.c_[x, y] + 0.5) * facts["cell"] / parts + box[:, :2] * facts["box_unit"]
        sides = np.exp(box[:, 2:]) * facts["box_unit"]
        found.append(
            np.c_[(middles - sides / 2) * full / size + corner, sides * full / size, heat[y, x]]
        )
    rows = np.concatenate(found)
    kept = list(cv2.dnn.NMSBoxes(rows[:, :4].tolist(), (rows[:, 4] + 9).tolist(), 0, 0.5))
    return json.dumps(rows[kept].round(2).tolist()) + "\n"


def main(model: str, source: str, output: str, mode: str, decoding: str = "SLICE") -> None:
    cv2.setNumThreads(1)
    (facts, infer), workers = load(model, mode), 1 if mode == "latency" else 2
    waiting, arrivals = deque(), []
    with ThreadPoolExecutor(workers) as threads, open(output, "w") as lines:  # noqa: PTH123

        def write_until(left: int) -> None:
            while len(waiting) > left:
                lines.write(waiting.popleft().result())
                arrivals.append(time.perf_counter())

        for frame in frames(source, facts["steps"][0], decoding):
            waiting.append(threads.submit(detect, *frame, facts, infer))
            # The first compiles the graphs, which can deadlock beside another thread's inference.
            write_until(workers + 1 if arrivals else 0)
        write_until(0)
    print((len(arrivals) - 1) / max(arrivals[-1] - arrivals[0], 1e-9))


if __name__ == "__main__":
    main(*sys.argv[1:])

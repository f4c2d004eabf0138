"""Publishes versions and kills actors on two nodes. Prints how many frames had each outcome."""

import json
import random
import sys
from collections import Counter
from dataclasses import replace

import numpy as np
import psutil

import foveate
from foveate.deployments.pipeline import detection_stream
from foveate.deployments.placement import make_runner
from foveate.operators.cortex.detector import Detector
from foveate.operators.cortex.stages import STAGES
from foveate.operators.sources import open_inputs
from foveate.stream import Engine, Version
from tests.stream.clusters import two_nodes

FRAMES = 150


def version(model, number):
    """Each differs in every stage's layers, so a frame of two versions would match neither."""

    def shifted(hierarchy):
        layers = (
            replace(each, bias=each.bias + np.float32(number / 400)) for each in hierarchy.layers
        )
        return replace(hierarchy, layers=tuple(layers))

    changed = model.with_hierarchies(*map(shifted, model.hierarchies))
    return replace(changed, version=Version("v", number))


def main(path, picture):
    model, rng, results = foveate.load(path), random.Random(0), []
    detector = Detector(version(model, 0), 0)
    stream = detection_stream("s", open_inputs([picture] * FRAMES, detector.tiling()), detector)
    fuse = [["retina", "v1", "v2"], ["classifier", "blobs", "second_pass"]]
    with (
        two_nodes() as cluster,
        Engine(STAGES, make_runner("ray", cluster.address, 2), fuse=fuse) as engine,
    ):
        for count, result in enumerate(engine.results(replace(stream, window=8)), start=1):
            results.append(result)
            if count % 3 == 0:
                engine.set_model("s", Detector(version(model, count), 0))
            if count % 40 == 0:
                family = psutil.Process().children(recursive=True)
                names = ("ray::retina", "ray::classifier")
                rng.choice(
                    [p for p in family if p.is_running() and p.name().startswith(names)]
                ).kill()
        status = engine.status()
    outcomes = Counter()
    for result in results:
        named = version(model, int(result.model.partition(".")[2]))
        (alone,) = foveate.results(named, picture, threshold=0, engine="inline")
        same = np.array_equal(alone.detections.scores, result.detections.scores)
        outcomes["same" if same else "different"] += 1
    figures = {"versions": len({each.model for each in results}), "nodes": len(set(status.lanes))}
    print(json.dumps({**outcomes, **figures, "restarts": status.meters.restarts.total()}))


if __name__ == "__main__":
    main(*sys.argv[1:])

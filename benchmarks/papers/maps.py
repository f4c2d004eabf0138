"""First passes as maps: PANN's vehicles by the pixel, and the thesis's map correlation."""

from dataclasses import replace

import cv2
import numpy as np
from sklearn.metrics import roc_curve

import foveate
from benchmarks.common import TASKS, WORK, Task, plot, print_table, shipped_model
from benchmarks.papers.saliency import itti_koch, spectral_residual
from foveate.deployments.pipeline import see
from foveate.operators.cortex.detector import Detector
from foveate.operators.labels.pixels import pictures_of
from foveate.operators.learning.classic.measures import correlation, truth_map

FALSE_ALARMS = 0.04
OVERLAY = np.uint8([[(110, 40, 150), (255, 150, 0)], [(0, 230, 230), (255, 240, 0)]])
"""By truth, then by verdict."""
PICTURES_A_TASK, PERMUTATIONS, SIDE = 6, 199, 128


def trained(recipe: str, task: Task):
    if not (path := WORK / f"{recipe}-{task.name}.fov").exists():
        foveate.train(task.path("train"), path, overhead=task.overhead, recipe=recipe)
    return foveate.load(path)


def heat_of(picture, model) -> np.ndarray:
    attention = see(picture, Detector(model, 1, second_pass=False, keep_attention=True)).attention
    heat = cv2.resize(attention.heat, None, fx=attention.cell, fy=attention.cell)
    return cv2.resize(heat[: picture.size[1], : picture.size[0]], picture.size)


def vehicles() -> None:
    task = TASKS["satellite_vehicles"]
    model, labels = trained("pann", task), task.labels("test")
    pairs = [
        (heat_of(p, model), truth_map(labels.images[i].boxes, p.size))
        for i, p in pictures_of(labels)
    ]
    heat, truth = (
        np.concatenate([each.ravel() for each in column]) for column in zip(*pairs, strict=True)
    )
    alarms, detections, thresholds = roc_curve(truth[::7], heat[::7])
    at = np.searchsorted(alarms, FALSE_ALARMS, side="right") - 1
    print_table(
        ["pann, vehicle pixels", "false alarms", "detected"], [["test", alarms[at], detections[at]]]
    )
    with plot("vehicles", 2) as (curve, overlay):
        curve.plot(alarms, detections)
        curve.plot(FALSE_ALARMS, 0.304, "o")
        curve.set(xlabel="false alarms", ylabel="detected")
        heat, truth = max(pairs, key=lambda pair: pair[1].mean())
        overlay.imshow(OVERLAY[truth.astype(int), (heat >= thresholds[at]).astype(int)])


def attention() -> None:
    """On evenly spread test pictures. Each p is the share of shuffles that do as well."""
    rng, rows = np.random.default_rng(0), []
    for task in (task for task in TASKS.values() if task.one_class):
        labels = task.labels("test")
        chosen = [each for each in labels.images if len(each.boxes)]
        labels = replace(labels, images=tuple(chosen[:: -(-len(chosen) // PICTURES_A_TASK)]))
        models = trained("local-hmax", task), foveate.load(shipped_model(task))
        scores, small = [], []
        for index, picture in pictures_of(labels):
            truth, rgb = truth_map(labels.images[index].boxes, picture.size), picture.to_rgb()
            maps = [
                *(heat_of(picture, model) for model in models),
                itti_koch(rgb),
                spectral_residual(rgb),
            ]
            scores.append([correlation(each, truth) for each in maps])
            small.append(
                [
                    cv2.resize(np.float32(each), (SIDE, SIDE), interpolation=cv2.INTER_AREA).ravel()
                    for each in (maps[0], truth)
                ]
            )
        heats, truths = np.swapaxes(small, 0, 1)

        def mean(heats, truths=truths):
            return np.mean(list(map(correlation, heats, truths)))

        shuffles = (lambda h=heats: rng.permuted(h, axis=1), lambda h=heats: rng.permutation(h))
        p = [
            np.mean([True, *(mean(each()) >= mean(heats) for _ in range(PERMUTATIONS))])
            for each in shuffles
        ]
        rows.append([task.name, *np.mean(scores, axis=0), *p])
    names = ["local-hmax", "tuned", "Itti-Koch", "spectral residual"]
    means = np.mean([row[1:5] for row in rows], axis=0)
    print_table(
        ["map correlation", *names, "p, pixels shuffled", "p, maps shuffled"],
        [*rows, ["mean", *means, "", ""]],
    )
    with plot("attention") as (axes,):
        axes.bar(names, means)
        axes.set(ylabel="map correlation")

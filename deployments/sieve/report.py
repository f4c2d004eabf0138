"""An experiment's results as one self-contained page."""

import io
from itertools import cycle
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from matplotlib.figure import Figure

from foveate.deployments.report import PALETTE, write_page
from foveate.deployments.sieve.corpus import Sample
from foveate.deployments.sieve.experiment import Experiment
from foveate.deployments.sieve.looking import picture_of
from foveate.operators.frame import Attention
from foveate.operators.picture import Bytes
from foveate.operators.sinks.drawing import draw_attention

SHOWN_MAPS = 8
SHOWN_WIDTH = 480


def overlay(sample: Sample, heat: Bytes) -> bytes:
    rgb = picture_of(sample, cropped=False).to_rgb()
    draw_attention(rgb, Attention(heat, 1))
    for x0, y0, x1, y1 in sample.image.boxes.astype(int).tolist():
        cv2.rectangle(rgb, (x0, y0), (x1, y1), (255, 255, 255), 2)
    zoom = min(1, SHOWN_WIDTH / sample.size[0])
    small = cv2.resize(rgb[..., ::-1], None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    return cv2.imencode(".png", small)[1].tobytes()


def write_report(
    path: Path,
    title: str,
    settings: Experiment,
    results: dict[str, Any],
    maps: dict[str, list[bytes]],
) -> None:
    colours = dict(zip(results["models"], cycle(PALETTE)))
    figure = Figure(figsize=(5.2, 4.2), layout="constrained")
    axes = figure.add_subplot(xlabel="false positive rate", ylabel="true positive rate")
    axes.plot([0, 1], [0, 1], ":", color="grey")
    for name, model in results["models"].items():
        for run in model["runs"]:
            axes.plot(*np.transpose(run["roc"]), color=colours[name], alpha=0.7)
    figure.savefig(roc := io.BytesIO(), format="png", dpi=140)
    facts = {"settings": settings, "results": results, "colours": colours, "maps": maps}
    write_page(path, "sieve.html", title=title, roc=roc.getvalue(), **facts)

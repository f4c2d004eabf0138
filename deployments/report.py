"""One self-contained page that shows how well a model does, and where it goes wrong."""

import base64
import io
import math
from collections.abc import Callable, Sequence
from itertools import cycle
from pathlib import Path

import cv2
import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from foveate.deployments import mistakes
from foveate.operators.atomic import write_whole
from foveate.operators.detections import Detections, Floats
from foveate.operators.imagery import Length
from foveate.operators.labels.dataset import Labels
from foveate.operators.picture import Bytes
from foveate.operators.scoring import Evaluation, Ranking, evaluate

PALETTE = ("#2563eb", "#d97706", "#059669", "#db2777", "#7c3aed", "#0891b2", "#65a30d", "#92400e")
INK = "#1f2937"


def write_report(
    path: Path,
    labels: Labels,
    detections_per_image: Sequence[Detections],
    threshold: float,
    prototypes: Bytes,
    within: Length | None = None,
) -> None:
    """Write the page at `path`, whole or not at all.

    The curves need detections down to low scores, not only those that pass `threshold`.
    `prototypes` is (cells, height, width, 3), RGB. `within` matches by distance.
    """
    evaluation = evaluate(labels, detections_per_image, within)
    colours = dict(zip(evaluation.classes, cycle(PALETTE)))
    precision_recall, roc = _curves(evaluation, colours, threshold)
    write_page(
        path,
        "report.html",
        title=labels.path.name,
        evaluation=evaluation,
        threshold=threshold,
        colours=colours,
        precision_recall=precision_recall,
        roc=roc,
        galleries=mistakes.galleries(evaluation, labels.names, threshold),
        box_colours=mistakes.COLOURS,
        prototypes=[cv2.imencode(".png", cell[..., ::-1])[1].tobytes() for cell in prototypes],
    )


def write_page(path: Path, template: str, **facts: object) -> None:
    loader = PackageLoader("foveate.deployments")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    environment.filters.update(figure=_figure, data_url=_data_url)
    write_whole(path, environment.get_template(template).render(facts).encode(errors="replace"))


def _curves(evaluation: Evaluation, colours: dict[str, str], threshold: float) -> list[bytes]:
    """The page's table is the legend, so matplotlib never sees a name and cannot interpret one."""
    lines = {name: ranking for name, ranking in evaluation.classes.items() if ranking.objects}
    pictures = len(evaluation.matches)

    def plot(
        place: Callable[[Floats, Floats, int], tuple[Floats, Floats]], **layout: object
    ) -> bytes:
        figure = Figure(figsize=(5.2, 3.7), layout="constrained")
        axes = figure.add_subplot()
        for name, ranking in lines.items():
            hits, false_alarms, passing = _counts(ranking, threshold)
            x, y = place(hits, false_alarms, ranking.objects)
            axes.plot(x, y, color=colours[name], linewidth=1.8)
            axes.plot(x[:passing][-1:], y[:passing][-1:], "o", color=colours[name], mec="white")
        axes.set(ylim=(0, 1.03), **layout)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(color=INK, alpha=0.1)
        drawing = io.BytesIO()
        figure.savefig(drawing, format="svg", metadata={"Date": None})
        return drawing.getvalue()

    # Low scores bring false alarms without end; the useful part is near the threshold.
    widest = max(1, math.ceil(3 * evaluation.overall.at(threshold).false_alarms / pictures))
    return [
        plot(
            lambda hits, wrong, objects: (hits / objects, hits / (hits + wrong)),
            xlabel="Recall",
            ylabel="Precision",
            xlim=(0, 1.02),
        ),
        plot(
            lambda hits, wrong, objects: (wrong / pictures, hits / objects),
            xlabel="False alarms per image",
            ylabel="Recall",
            xlim=(-widest / 50, widest),
        ),
    ]


def _counts(ranking: Ranking, threshold: float) -> tuple[Floats, Floats, int]:
    """Hits and false alarms along the curve, and how many of its points pass the threshold."""
    scores, hits, false_alarms = ranking.curve()
    counted = hits + false_alarms > 0
    passing = np.count_nonzero(scores[counted] >= threshold)
    return hits[counted].astype(float), false_alarms[counted].astype(float), int(passing)


def _figure(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.3f}"


def _data_url(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"

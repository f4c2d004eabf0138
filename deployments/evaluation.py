"""`foveate eval` as a function."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, Unpack

from foveate.deployments.detection import Choices, make_detector
from foveate.deployments.models import Location
from foveate.deployments.pipeline import see
from foveate.deployments.placement import usable_cores
from foveate.deployments.scenes import Bands, viewing_for
from foveate.operators import scoring
from foveate.operators.atomic import require_writable
from foveate.operators.cortex.detector import Detector
from foveate.operators.cortex.model import Model
from foveate.operators.detections import Detections
from foveate.operators.imagery import Length
from foveate.operators.labels import read_labels
from foveate.operators.labels.dataset import Labels
from foveate.operators.labels.pixels import pictures_of
from foveate.operators.picture import Picture
from foveate.stream.protocols import InputError

UNNAMED = ("object",)
"""The class of labels whose format has no class names."""
PICTURES_A_CORE = 8


def evaluate(
    model: Model | Location,
    labels: Location,
    *,
    images: Location | None = None,
    size: float | str | None = None,
    bands: Bands | None = None,
    aoi: Location | None = None,
    label_field: str | None = None,
    within: float | str | None = None,
    report: Location | None = None,
    progress: Callable[[float], object] = lambda share: None,
    **choices: Unpack[Choices],
) -> dict[str, Any]:
    """Score a model on labelled pictures, over all and for each class.

    AP counts detections of every score; precision, recall and F1 those that pass the threshold.
    `report` is an HTML file to write, with curves and pictures of the mistakes. `within` (10 or
    "6m") matches by the distance between centres. Points with no `size` get that of the model's
    objects, and are by default matched within it. The other arguments are those of `train`.
    """
    detector = make_detector(model, choices)
    own_size = detector.model.size_of_points
    reach = None if within is None else Length.parse(within)
    marked = read_labels(
        Path(labels),
        images=None if images is None else Path(images),
        size=own_size if size is None else size,
        classes=detector.classes,
        split="test",
        label_field=label_field,
        by_folder=not detector.model.bands,
        viewing=viewing_for(detector.model, bands, aoi),
    )
    if marked.points and size is None:
        reach = reach or Length.parse(own_size)
    marked = in_the_models_words(marked, detector.model)
    if report is not None:
        if Path(report).suffix.lower() not in (".html", ".htm"):
            raise InputError(f"{report}: a report must end in .html")
        require_writable(Path(report))
    found = detect_labelled(marked, replace(detector, threshold=0), progress)
    if report is not None:
        from foveate.deployments.report import write_report

        prototypes = detector.model.prototype_pictures()
        write_report(Path(report), marked, found, detector.threshold, prototypes, reach)
    figures = summarise(scoring.evaluate(marked, found, reach), detector.threshold)
    if reach is not None:
        figures["within"] = f"{reach.amount:.3g} {'m' if reach.on_the_ground else 'px'}"
    return figures | ({"ground": marked.ground} if marked.ground else {})


def detect_labelled(
    labels: Labels, detector: Detector, progress: Callable[[float], object] = lambda share: None
) -> list[Detections]:
    """What the detector finds in each of `labels.images`."""

    def look(item: tuple[int, Picture]) -> tuple[int, Detections]:
        index, picture = item
        detections = see(picture, detector, str(labels.images[index].path)).detections
        progress(1 / len(labels.images))
        return index, detections

    found: dict[int, Detections] = {}
    pictures, cores = pictures_of(labels), usable_cores()
    with ThreadPoolExecutor(cores) as threads:
        while some := dict(threads.map(look, islice(pictures, cores * PICTURES_A_CORE))):
            found |= some
    return [found[index] for index in range(len(labels.images))]


def summarise(evaluation: scoring.Evaluation, threshold: float) -> dict[str, Any]:
    def figures(ranking: scoring.Ranking) -> dict[str, Any]:
        point, best = ranking.at(threshold), ranking.best()
        return {
            "objects": ranking.objects,
            "ap50": ranking.ap50,
            "ap50_95": ranking.ap50_95,
            "precision": point.precision,
            "recall": point.recall,
            "f1": point.f1,
            "count": point.hits + point.false_alarms,
            "count_bias": point.count_bias,
            "best_f1": best.f1,
            "best_threshold": best.threshold,
        }

    return {
        "images": len(evaluation.matches),
        "threshold": threshold,
        **figures(evaluation.overall),
        "ap50": evaluation.ap50,
        "ap50_95": evaluation.ap50_95,
        "classes": {name: figures(ranking) for name, ranking in evaluation.classes.items()},
    }


def in_the_models_words(labels: Labels, model: Model) -> Labels:
    if len(labels.names) == len(model.names) == 1 and UNNAMED in (labels.names, model.names):
        return replace(labels, names=model.names)
    spellings = {name.casefold(): name for name in model.names}
    names = tuple(spellings.get(name.casefold(), name) for name in labels.names)
    if not set(names) & set(model.names):
        raise InputError(
            f"{labels.path}: labels {', '.join(labels.names)}, "
            f"but the model finds {', '.join(model.names)}"
        )
    return replace(labels, names=names)

"""`foveate sieve` as a function."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from foveate.deployments.models import Location
from foveate.deployments.sieve.corpus import Corpus, Sample
from foveate.deployments.sieve.experiment import Experiment
from foveate.deployments.sieve.looking import Viewer
from foveate.deployments.sieve.report import SHOWN_MAPS, overlay, write_report
from foveate.deployments.sieve.trials import Outcome, Trial
from foveate.operators.atomic import require_writable, write_whole, writing
from foveate.operators.cortex.modelfile import save_model
from foveate.operators.learning.classic.measures import MEASURES, correlation, measure, truth_map
from foveate.stream import InputError


def sieve(
    experiment: Location,
    output: Location | None = None,
    progress: Callable[[float], object] = lambda share: None,
) -> dict[str, Any]:
    """Run an experiment's file. Writes an HTML report, and beside it the JSON that is returned."""
    path = Path(experiment)
    settings, report = Experiment.read(path), Path(output or path.with_suffix(".html"))
    if report.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{report}: a report must end in .html")
    for each in (report, report.with_suffix(".json")):
        require_writable(each)
    if settings.corpus.resolve() == report.with_suffix(".json").resolve():
        raise InputError(f"{report}: its JSON would replace the labels; choose another name")
    corpus, view = Corpus(settings), Viewer(path.with_suffix(".cache"), settings.engine)
    splits = [corpus.split(run) for run in range(settings.runs)]
    runs: dict[str, list[dict[str, Any]]] = {}
    maps: dict[str, list[bytes]] = {}
    with view.engine:
        for run, split in enumerate(splits):
            trial = Trial(settings, path.parent, corpus, view, split, settings.seed + run)
            for name, contender in settings.models.items():
                for outcome in trial(contender):
                    title = f"{name} {outcome.classifier}" if outcome.classifier else name
                    runs.setdefault(title, []).append(_figures(outcome, split.test, settings))
                    shown = zip(split.test[:SHOWN_MAPS], outcome.heat or (), strict=False)
                    maps[title] = maps.get(title) or [overlay(*pair) for pair in shown]
                    if settings.save and outcome.model and not (run or contender.file):
                        with writing(settings.save):
                            settings.save.mkdir(parents=True, exist_ok=True)
                        save_model(
                            outcome.model,
                            settings.save / f"{re.sub(r'[^0-9A-Za-z]+', '-', title)}.fov",
                        )
                progress(1 / (settings.runs * len(settings.models)))
    results = {
        "pictures": {
            side: len({(each.image.path, each.image.frame) for each in samples})
            for side, samples in (("positive", corpus.positives), ("negative", corpus.negatives))
        },
        "models": {title: _summary(each) for title, each in runs.items()},
        "splits": [
            {
                part: [str(s.image.path) for s in samples]
                for part, samples in split._asdict().items()
            }
            for split in splits
        ],
    }
    write_whole(report.with_suffix(".json"), json.dumps(results, indent=1).encode())
    write_report(report, path.stem, settings, results, maps)
    return results


def _figures(outcome: Outcome, test: list[Sample], settings: Experiment) -> dict[str, Any]:
    positive = np.arange(len(test)) < settings.positive.test
    figures = measure(positive, outcome.scores, outcome.threshold)
    if outcome.heat:
        pairs = list(zip(test, outcome.heat, strict=True))[: settings.positive.test]
        each = [correlation(heat, truth_map(s.image.boxes, s.size)) for s, heat in pairs]
        figures["map_correlation"] = float(np.mean(each))
    return figures


def _summary(runs: list[dict[str, Any]]) -> dict[str, Any]:
    columns = {
        key: [run[key] for run in runs] for key in (*MEASURES, "map_correlation") if key in runs[0]
    }
    return {
        "mean": {key: float(np.mean(values)) for key, values in columns.items()},
        "deviation": {key: float(np.std(values)) for key, values in columns.items()},
        "runs": runs,
    }

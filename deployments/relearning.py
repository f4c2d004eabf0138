"""`foveate learn` as a function."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from foveate.deployments.evaluation import in_the_models_words
from foveate.deployments.models import Location, load
from foveate.deployments.scenes import Bands, viewing_for
from foveate.deployments.training import require_room
from foveate.operators.cortex.model import Model
from foveate.operators.cortex.modelfile import christen
from foveate.operators.labels import read_labels
from foveate.operators.labels.dataset import Labels
from foveate.operators.learning.examples import load_examples
from foveate.operators.learning.examplesfile import save_with_examples
from foveate.operators.learning.online.classroom import Assignment, Classroom
from foveate.operators.learning.online.gate import examine
from foveate.operators.learning.online.learner import best_of
from foveate.stream.protocols import InputError


def learn(
    model: Location,
    labels: Location,
    output: Location,
    *,
    images: Location | None = None,
    size: float | str | None = None,
    bands: Bands | None = None,
    aoi: Location | None = None,
    label_field: str | None = None,
    note: Callable[[str], object] = lambda text: None,
) -> Model:
    """Teach a model more labels or exported corrections, and save the outcome with its examples.

    A model that would do worse on the examples held back is refused. The arguments are `train`'s.
    """
    room = Classroom.open(trained := load(model), Path(model))
    require_room(Path(output))
    marked = read_labels(
        Path(labels),
        images=None if images is None else Path(images),
        size=trained.size_of_points if size is None else size,
        label_field=label_field,
        viewing=viewing_for(trained, bands, aoi),
        needs_objects=False,
    )
    corrections = load_examples(_with_the_models_classes(marked, trained), room.kept.halvings)
    for each in corrections:
        trained.require_planes(len(each.picture.planes), str(each.labels.path))
    learned = best_of(room, Assignment(corrections), note)
    before, after = (examine(each, room.examples) for each in (room.inward(trained), learned))
    if objection := after.shortfall(before):
        raise InputError(
            f"{labels}: would spoil the model ({objection} on its held-back examples); "
            "check that they agree with its training labels"
        )
    note(f"AP50 on the held-back examples: {before.ap50:.3f} before, {after.ap50:.3f} after.")
    learned = christen(room.outward(learned))
    every = [*room.kept.corrections, *corrections]
    kept = replace(room.kept, lineage=learned.version.lineage, corrections=every)
    save_with_examples(learned, kept, Path(output))
    return learned


def _with_the_models_classes(labels: Labels, model: Model) -> Labels:
    names = in_the_models_words(labels, model).names if labels.names else ()
    if strangers := set(names) - set(model.names):
        raise InputError(f"{labels.path}: the model has no class {min(strangers)!r}; train anew")
    index = np.array([model.names.index(name) for name in names], np.int64)
    images = tuple(replace(each, classes=index[each.classes]) for each in labels.images)
    return replace(labels, names=model.names, images=images)

"""`foveate train` as a function."""

from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from foveate.deployments.models import Location
from foveate.deployments.scenes import Bands, viewing_for
from foveate.operators.atomic import require_writable
from foveate.operators.cortex.model import Model
from foveate.operators.cortex.modelfile import MODEL_FILE
from foveate.operators.detections import centres
from foveate.operators.labels import read_labels
from foveate.operators.learning.examplesfile import examples_path, save_with_examples
from foveate.operators.learning.recipe import Recipe, load_recipe
from foveate.stream.protocols import InputError

if TYPE_CHECKING:
    from foveate.operators.learning.training import Trained

LISTED = 5


def train(
    labels: Location,
    output: Location | None = None,
    *,
    overhead: bool = False,
    recipe: Recipe | Location = "tuned",
    images: Location | None = None,
    size: float | str | None = None,
    classes: Sequence[str] | None = None,
    background: Sequence[Location] = (),
    bands: Bands | None = None,
    aoi: Location | None = None,
    label_field: str | None = None,
    seed: int = 0,
    note: Callable[[str], object] = lambda text: None,
    progress: Callable[[float], object] = lambda share: None,
) -> Model:
    """Learn a model from a label file or folder. With `output`, save it and its examples.

    `overhead` says that objects may point any way, as they do from above. `images` is where the
    pictures are, `size` the side of objects marked by points (20 or "8m"), and `background` names
    pictures that hold no objects. `bands` chooses a raster's, `aoi` outlines the ground that was
    fully labelled, and `label_field` holds a map layer's classes. `note` is told which ground is
    used and where labels may be missing, and `progress` each further share of the work done.
    """
    plan = recipe if isinstance(recipe, Recipe) else load_recipe(Path(recipe))
    marked = read_labels(
        Path(labels),
        images=None if images is None else Path(images),
        size=size,
        classes=classes,
        background=list(map(Path, background)),
        label_field=label_field,
        by_folder=not plan.tuned,
        viewing=viewing_for(None, bands, aoi),
    )
    if marked.ground:
        note(f"Taken as fully labelled: {marked.ground}.")
    if output is not None:
        require_room(Path(output))

    from foveate.operators.learning.training import fit

    trained = fit(marked, plan, overhead, seed, progress)
    if len(trained.unlabelled.boxes):
        note(_likely_missing(trained))
    if output is not None:
        save_with_examples(trained.model, trained.kept, Path(output))
    return trained.model


def _likely_missing(trained: "Trained") -> str:
    places = []
    for index, box in islice(zip(*trained.unlabelled, strict=True), LISTED):
        image = trained.kept.examples[index].labels
        x, y = centres(box) * trained.kept.shrink + (image.window or (0, 0))[:2]
        frame = "" if image.frame is None else f" frame {image.frame}"
        places.append(f"{image.path.name}{frame} at {x:.0f}, {y:.0f}")
    count = len(trained.unlabelled.boxes)
    return f"Labels may be missing in {count} places, such as: {'; '.join(places)}."


def require_room(output: Path) -> None:
    for path in (output, examples_path(output)):
        require_writable(path)
    # A slip of the hand must not put a model in the place of the labels or a picture.
    occupied = output.exists() and output.stat().st_size > 0
    if occupied and output.suffix.lower() != ".fov" and not MODEL_FILE.recognises(output):
        raise InputError(f"{output}: exists, and is not a model; choose another name")

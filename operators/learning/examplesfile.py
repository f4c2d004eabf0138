"""The examples that a model was trained on. They have a file of their own, so that sharing a model
shares no pixels. Its layout is documented in docs/formats.md."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from foveate.operators.archive import Archive, Arrays
from foveate.operators.cortex.model import Model
from foveate.operators.cortex.modelfile import save_model
from foveate.operators.labels.dataset import LabelledImage
from foveate.operators.learning.examples import Example
from foveate.operators.learning.recipe import Recipe
from foveate.operators.picture import Picture

EXAMPLES_FILE = Archive("examples", version=1)

_COLUMNS = ("boxes", "classes", "ignored")


@dataclass(frozen=True)
class KeptExamples:
    lineage: str
    shrink: int
    """How many times smaller they are than the pictures that they came from."""
    examples: list[Example]
    recipe: Recipe
    corrections: list[Example] = field(default_factory=list)
    """What `learn` has added since."""

    @property
    def halvings(self) -> int:
        return self.shrink.bit_length() - 1


def examples_path(model_path: Path) -> Path:
    return model_path.with_name(f"{model_path.name}.examples")


def save_with_examples(model: Model, kept: KeptExamples, path: Path) -> None:
    save_model(model, path)
    save_examples(kept, examples_path(path))


def save_examples(kept: KeptExamples, path: Path) -> None:
    arrays: Arrays = {}
    entries = []
    for index, example in enumerate([*kept.examples, *kept.corrections]):
        labels, picture = example.labels, example.picture
        layers = {"valid": picture.valid, "known": labels.known} | dict(enumerate(picture.planes))
        for name, layer in layers.items():
            if layer is not None:
                arrays[f"{index}.{name}"] = cv2.imencode(".png", layer.astype(np.uint8))[1]
        arrays |= {f"{index}.{column}": getattr(labels, column) for column in _COLUMNS}
        entries.append(
            {
                "name": labels.path.name,
                "frame": labels.frame,
                "within": labels.within,
                "planes": len(picture.planes),
                "held_from": example.held_from if np.isfinite(example.held_from) else None,
                "ignored_names": labels.ignored_names,
            }
        )
    description = {
        "lineage": kept.lineage,
        "shrink": kept.shrink,
        "examples": entries,
        "corrections": len(kept.corrections),
        "recipe": kept.recipe.model_dump(mode="json"),
    }
    EXAMPLES_FILE.write(path, description, arrays)


def load_kept_examples(path: Path) -> KeptExamples:
    with EXAMPLES_FILE.read(path) as (description, arrays):
        entries = enumerate(description["examples"])
        examples = [_example(index, entry, arrays) for index, entry in entries]
        recipe = Recipe.model_validate(description["recipe"])
        first = len(examples) - description["corrections"]
        lineage, shrink = description["lineage"], description["shrink"]
        return KeptExamples(lineage, shrink, examples[:first], recipe, examples[first:])


def _example(index: int, entry: dict[str, Any], arrays: Arrays) -> Example:
    def layer(name: object) -> Any:
        pixels = cv2.imdecode(arrays[f"{index}.{name}"], cv2.IMREAD_GRAYSCALE)
        if pixels is None:
            raise ValueError(f"{entry['name']} does not decode")
        return pixels

    valid, known = (
        layer(name) > 0 if f"{index}.{name}" in arrays else None for name in ("valid", "known")
    )
    labels = LabelledImage(
        Path(entry["name"]),
        **{column: arrays[f"{index}.{column}"] for column in _COLUMNS},
        known=known,
        frame=entry["frame"],
        within=entry["within"],
        ignored_names=tuple(entry["ignored_names"]),
    )
    picture = Picture(tuple(map(layer, range(entry["planes"]))), valid=valid)
    return Example(picture, labels, np.inf if entry["held_from"] is None else entry["held_from"])

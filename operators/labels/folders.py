"""Whole pictures, labelled by the folder that each is in."""

from pathlib import Path

from foveate.operators.labels.finder import STILLS, files_under
from foveate.operators.labels.sheet import Shape, Sheet
from foveate.operators.sources.pictures import picture_size


def sheets_by_folder(root: Path) -> list[Sheet]:
    """None unless there are at least two folders of pictures."""
    pictures = [f for f in files_under(root) if f.suffix.lower() in STILLS and f.parent != root]
    names = [picture.relative_to(root).parts[0] for picture in pictures]
    return [
        Sheet(picture, picture, [Shape(str(picture), name, (0, 0, *picture_size(picture)))])
        for picture, name in zip(pictures, names, strict=True)
        if len(set(names[:1] + names[-1:])) > 1
    ]

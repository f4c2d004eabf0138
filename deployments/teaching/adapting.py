"""`detect --learn`: one stream that adapts to its conditions, and keeps nothing afterwards."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import cast

from foveate.deployments.models import Location
from foveate.deployments.pipeline import frames_in
from foveate.deployments.teaching.faculty import Faculty
from foveate.deployments.teaching.tutor import SAMPLES
from foveate.operators.cortex.detector import Detector
from foveate.operators.cortex.model import Model
from foveate.stream import Engine, InputError, Stream


@contextmanager
def adapting(engine: Engine, stream: Stream, model: Model | Location) -> Iterator[Stream]:
    """A file can wait, so its first frames are adapted to before any is given a result."""
    if isinstance(model, Model):
        raise InputError("to learn, name the model by its file, beside which its examples are kept")
    with TemporaryDirectory(prefix="foveate-") as folder:
        faculty = Faculty(engine, Path(folder))
        faculty.enrol(stream.name, cast(Detector, stream.model), Path(model), "detect", adapts=True)
        pupil = faculty.pupils[stream.name]
        _ = pupil.tutor.room
        if not stream.source.live:
            for frame in islice(cycle(frames_in(stream.source.parts(0))), SAMPLES):
                pupil.tutor.sample(frame.picture)
            faculty.study(pupil.tutor, budget=1)
        with faculty:
            yield replace(stream, model=pupil.present)

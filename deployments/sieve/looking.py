"""Running a model over samples, on the engine, with what it gives cached on disk."""

import hashlib
import inspect
import io
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from foveate.deployments.pipeline import see
from foveate.deployments.placement import EngineName, make_runner, usable_cores
from foveate.deployments.sieve.corpus import Sample
from foveate.operators.atomic import write_whole, writing
from foveate.operators.cortex.classic.crops import GlobalPass
from foveate.operators.cortex.detector import WHOLE_DEPTH, Detector
from foveate.operators.cortex.model import Model
from foveate.operators.cortex.modelfile import digest
from foveate.operators.cortex.pyramid import Pyramid
from foveate.operators.labels.dataset import Labels
from foveate.operators.labels.pixels import pictures_of
from foveate.operators.picture import Picture
from foveate.stream import Engine, InputError, Stream, Version
from foveate.stream.protocols import Allocator

Seen: TypeAlias = dict[str, NDArray[Any]]
"""`features`; or `score`, and from a first pass `heat`, 0..255 for each pixel."""


class Eye(Protocol):
    @property
    def fingerprint(self) -> str: ...

    def __call__(self, picture: Picture) -> Seen: ...


@dataclass(frozen=True)
class GlobalC2:
    areas: GlobalPass

    @property
    def fingerprint(self) -> str:
        return digest((self.areas.area1, self.areas.area2, self.areas.size))

    def __call__(self, picture: Picture) -> Seen:
        whole = np.array([[0, 0, *picture.size]], float)
        return {"features": self.areas.c2(Pyramid.build(picture, WHOLE_DEPTH), [], whole)[0]}


@dataclass(frozen=True)
class BestObject:
    model: Model
    names: tuple[str, ...] | None = None

    @property
    def fingerprint(self) -> str:
        return digest((self.model, self.names))

    def __call__(self, picture: Picture) -> Seen:
        result = see(picture, Detector(self.model, 0, self.names, keep_attention=True))
        seen = {"score": result.detections.scores.max(initial=0)}
        if (attention := result.attention) is None:
            return seen
        heat = cv2.resize(attention.heat, None, fx=attention.cell, fy=attention.cell)
        return seen | {"heat": cv2.resize(heat[: picture.size[1], : picture.size[0]], picture.size)}


@dataclass(frozen=True)
class UsersFunction:
    """From uint8 RGB to a vector of features."""

    name: str

    @property
    def function(self) -> Callable[[NDArray[Any]], Any]:
        module, _, name = self.name.partition(":")
        try:
            function: Callable[[NDArray[Any]], Any] = getattr(import_module(module), name)
        except (ImportError, AttributeError) as error:
            raise InputError(f"{self.name}: {error}") from None
        return function

    @property
    def fingerprint(self) -> str:
        return digest((self.name, Path(inspect.getfile(self.function)).stat().st_mtime_ns))

    def __call__(self, picture: Picture) -> Seen:
        return {"features": np.ravel(self.function(picture.to_rgb())).astype(float)}


def picture_of(sample: Sample, cropped: bool) -> Picture:
    ((_, picture),) = pictures_of(Labels(sample.image.path, (), (sample.image,)))
    if not cropped:
        return picture
    x0, y0 = np.floor(sample.crop[:2]).clip(0).astype(int).tolist()
    x1, y1 = np.ceil(sample.crop[2:]).astype(int).tolist()
    return picture.standard().window(x0, y0, x1, y1)


@dataclass(frozen=True)
class _Samples:
    """A `Source`, and each of its `Part`s."""

    samples: Sequence[Sample]
    cropped: bool
    live, fingerprint = False, "samples"

    def parts(self, start: int) -> list["_Samples"]:
        return [_Samples([each], self.cropped) for each in self.samples[start:]]

    def read(self, start: int) -> Iterator[Picture]:
        return (picture_of(each, self.cropped) for each in self.samples[start:])


@dataclass(frozen=True)
class _Broadcast:
    eye: Eye
    fingerprint: str
    version = Version("sieve", 0)


def look(picture: Picture, model: _Broadcast, allocate: Allocator) -> Seen:
    return model.eye(picture)


class Viewer:
    def __init__(self, cache: Path, engine: EngineName) -> None:
        lanes = usable_cores() if engine == "inline" else None
        self.engine, self._cache = Engine([look], make_runner(engine, lanes=lanes)), cache

    def __call__(self, eye: Eye, samples: Sequence[Sample], cropped: bool) -> list[Seen]:
        model = _Broadcast(eye, eye.fingerprint)
        paths = [self._path(model.fingerprint, sample, cropped) for sample in samples]
        new = {
            path: sample for path, sample in zip(paths, samples, strict=True) if not path.exists()
        }
        with writing(self._cache):
            self._cache.mkdir(exist_ok=True)

        def refuse(failure: Any) -> None:
            raise InputError(f"{list(new.values())[failure.part].image.path}: {failure.reason}")

        stream = Stream("sieve", _Samples(list(new.values()), cropped), model)
        for path, seen in zip(new, list(self.engine.results(stream, refuse)), strict=True):
            np.savez_compressed(content := io.BytesIO(), allow_pickle=False, **seen)
            write_whole(path, content.getvalue())
        return [dict(np.load(path)) for path in paths]

    def _path(self, eye: str, sample: Sample, cropped: bool) -> Path:
        image = sample.image
        what = eye, image.path.resolve(), image.path.stat().st_mtime_ns, image.frame, image.window
        key = repr((what, cropped and sample.crop.tolist())).encode()
        return self._cache / f"{hashlib.sha256(key).hexdigest()[:32]}.npz"

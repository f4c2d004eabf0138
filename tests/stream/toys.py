"""A small pipeline whose every step can be told to go wrong, and what it should produce."""

import errno
import json
import os
import signal
import time
import weakref
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np

from foveate.stream import InputError, Unreadable, Version

PATIENCE = 120
"""Seconds after which a test stops waiting for something that should happen."""

MODELS_ALIVE = weakref.WeakValueDictionary()


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return value


@contextmanager
def serving(engine, *streams):
    """Gives a function that returns a stream's status by name."""
    for stream in streams:
        engine.add(stream)
    try:
        yield lambda name: engine.status().streams[name]
    finally:
        for name in list(engine.status().streams):
            engine.remove(name)


@dataclass(frozen=True)
class Mishap:
    """Happens at one step and item, the first few `times`. Files count them across processes."""

    folder: Path
    step: str
    number: int
    kind: str
    times: int = 1
    driver: int = field(default_factory=os.getpid)

    @property
    def strikes(self):
        return len(list(self.folder.glob(f"{self.step}-{self.number}-*")))

    def release(self):
        (self.folder / "released").touch()

    def is_released(self):
        return (self.folder / "released").exists()

    def strike(self, step, number):
        if (step, number) != (self.step, self.number) or self.strikes >= self.times:
            return
        if self.is_released():
            return
        (self.folder / f"{step}-{number}-{self.strikes}").touch()
        match self.kind:
            case "die" if os.getpid() != self.driver:
                os.kill(os.getpid(), signal.SIGKILL)
            case "die":
                raise SystemExit
            case "hang":
                wait_for(self.is_released)
            case "raise":
                raise RuntimeError("no luck at rtsp://me:hunter2@camera/1?token=hunter2")
            case "refuse":
                raise InputError(f"item-{number}.toy: not a toy")
            case "fill":
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def suffer(mishaps, step, number):
    for mishap in mishaps:
        mishap.strike(step, number)


@dataclass(frozen=True)
class Gain:
    number: int = 1
    offset: int = 0

    @property
    def version(self):
        return Version("toy", self.number)

    @property
    def fingerprint(self):
        return repr(self)


@dataclass(frozen=True)
class Item:
    number: int
    pixels: np.ndarray
    mishaps: tuple = ()
    delay: float = 0.0
    gains: tuple = ()


class Sum(NamedTuple):
    number: int
    total: int
    gains: tuple
    """The model that each stage was given."""


def pixels_of(number, side):
    """With padded lines, as a decoder gives them."""
    return np.random.default_rng(number).integers(0, 256, (side, side + 8), np.uint8)[:, :side]


def scale(item, model, allocate):
    scaled = allocate(item.pixels.shape, np.int64)
    scaled[:] = -1
    suffer(item.mishaps, "scale", item.number)
    np.multiply(item.pixels, model.number, out=scaled, dtype=np.int64)
    return replace(item, pixels=scaled, gains=(*item.gains, model.number))


def thin(item, model, allocate):
    suffer(item.mishaps, "thin", item.number)
    time.sleep(item.delay)
    return replace(item, pixels=item.pixels[::-2, 1::2], gains=(*item.gains, model.number))


def add_up(item, model, allocate):
    suffer(item.mishaps, "add_up", item.number)
    return Sum(item.number, int(item.pixels.sum()) + model.offset, (*item.gains, model.number))


STAGES = [scale, thin, add_up]
SIDE = 80


def expected(numbers, gain=1, offset=0, side=SIDE):
    return [
        Sum(n, int(pixels_of(n, side)[::-2, 1::2].sum()) * gain + offset, (gain,) * len(STAGES))
        for n in numbers
    ]


@dataclass(frozen=True)
class Numbers:
    """Items numbered from 0, in parts of the given sizes."""

    sizes: tuple
    mishaps: tuple = ()
    unreadable: tuple = ()
    delay: float = 0.0
    side: int = SIDE
    live = False

    @property
    def fingerprint(self):
        return f"https://me:hunter2@toys/{self.sizes}"

    def parts(self, start):
        for part in range(start, len(self.sizes)):
            suffer(self.mishaps, "list", part)
            yield Run(self, sum(self.sizes[:part]), sum(self.sizes[: part + 1]))


@dataclass(frozen=True)
class Run:
    source: Numbers
    first: int
    end: int

    def read(self, start):
        source = self.source
        for number in range(self.first + start, self.end):
            suffer(source.mishaps, "read", number)
            if number in source.unreadable:
                yield Unreadable(f"item {number} is smudged")
            else:
                yield Item(number, pixels_of(number, source.side), source.mishaps, source.delay)


@dataclass(frozen=True)
class Ticker:
    """A live source, which ends the connection after `burst` items."""

    period: float = 0.01
    mishaps: tuple = ()
    delay: float = 0.0
    burst: int | None = None
    unreadable: tuple = ()
    live = True
    fingerprint = "ticker"

    def parts(self, start):
        return [self]

    def read(self, start):
        for number in range(start, start + self.burst) if self.burst else count(start):
            time.sleep(self.period)
            suffer(self.mishaps, "read", number)
            if number in self.unreadable:
                yield Unreadable(f"item {number} is smudged")
            else:
                yield Item(number, pixels_of(number, SIDE), self.mishaps, self.delay)


class RunningTotal:
    """An operator with a memory, which also has something to say at the end."""

    def restore(self, state):
        self.total = state or 0

    def process(self, result):
        self.total += result.total
        yield [result.number, self.total]

    def finish(self):
        yield ["end", self.total]

    def save(self):
        return self.total


def running_totals(sums):
    totals = np.cumsum([each.total for each in sums]).tolist()
    return [*([s.number, t] for s, t in zip(sums, totals, strict=True)), ["end", totals[-1]]]


class Collect:
    """A sink in memory. Its mishaps go by the number of results that it holds."""

    def __init__(self, *mishaps):
        self.mishaps = mishaps
        self.results = []
        self.finished = 0
        self.is_open = False

    def open(self, state):
        del self.results[state or 0 :]
        self.is_open = True

    def write(self, result):
        assert self.is_open
        self.results.append(result)
        suffer(self.mishaps, "write", len(self.results))

    def commit(self):
        suffer(self.mishaps, "commit", 0)
        return len(self.results)

    def finish(self):
        suffer(self.mishaps, "finish", 0)
        self.finished += 1

    def close(self):
        self.is_open = False


class Lines:
    """A sink on disk, which marks a finished file with an empty one beside it."""

    def __init__(self, path):
        self.path = path
        self.mark = path.with_suffix(".done")
        self.file = None

    def open(self, state):
        self.file = self.path.open("a", buffering=1)
        self.file.truncate(state or 0)

    def write(self, result):
        self.file.write(json.dumps(result) + "\n")

    def commit(self):
        os.fsync(self.file.fileno())
        return self.path.stat().st_size

    def finish(self):
        self.mark.touch()

    def close(self):
        self.file.close()

    def read(self):
        return [json.loads(line) for line in self.path.read_text().splitlines()]

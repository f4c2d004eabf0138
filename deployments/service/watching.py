"""The settings of a stream that say where to look: masks, zones and counting lines."""

from itertools import pairwise
from math import inf
from typing import Annotated

from pydantic import AfterValidator, Field, NonNegativeFloat, PositiveFloat

from foveate.deployments.service.kinds import Settings, Several
from foveate.operators.cortex.detector import Detector
from foveate.operators.sources import Inputs
from foveate.operators.sources.live import Live
from foveate.operators.tracking.lines import Line
from foveate.operators.tracking.lookout import Lookout
from foveate.operators.tracking.sighting import Anchor, Point
from foveate.operators.tracking.tracker import PATIENCE, Tracker
from foveate.operators.tracking.zones import EVERYWHERE, Zone

MAX_SHAPES = 100


def _in_the_frame(point: Point) -> Point:
    if not all(0 <= share <= 1 for share in point):
        raise ValueError("a point is [x, y] from 0 to 1: divide pixels by the width and the height")
    return point


def _with_an_inside(corners: tuple[Point, ...]) -> tuple[Point, ...]:
    (x0, y0), *rest = corners
    if all((xa - x0) * (yb - y0) == (xb - x0) * (ya - y0) for (xa, ya), (xb, yb) in pairwise(rest)):
        raise ValueError("the corners lie on one line, so nothing is inside them")
    return corners


def _apart(ends: tuple[Point, Point]) -> tuple[Point, Point]:
    if ends[0] == ends[1]:
        raise ValueError("the two ends are the same point")
    return ends


ShapeName = Annotated[str, Field(pattern=r"^[a-zA-Z0-9_-]{1,64}$")]
Corner = Annotated[Point, AfterValidator(_in_the_frame)]
Polygon = Annotated[tuple[Corner, ...], Field(min_length=3), AfterValidator(_with_an_inside)]


class ZoneSettings(Settings):
    polygon: Polygon = EVERYWHERE
    classes: Several[str] | None = None
    dwell: NonNegativeFloat = Zone.dwell
    grace: NonNegativeFloat = Zone.grace

    def named(self, name: str) -> Zone:
        return Zone(name, self.polygon, self.classes, self.dwell, self.grace)


class LineSettings(Settings):
    points: Annotated[tuple[Corner, Corner], AfterValidator(_apart)]
    classes: Several[str] | None = None

    def named(self, name: str) -> Line:
        return Line(name, *self.points, self.classes)


class TrackSettings(Settings):
    patience: PositiveFloat = PATIENCE
    anchor: Anchor | None = None


class WatchSettings(Settings):
    ignore: tuple[Polygon, ...] = Field(default=(), max_length=MAX_SHAPES)
    track: TrackSettings | None = None
    zones: dict[ShapeName, ZoneSettings] = Field(default_factory=dict, max_length=MAX_SHAPES)
    lines: dict[ShapeName, LineSettings] = Field(default_factory=dict, max_length=MAX_SHAPES)

    def lookout(self, stream: str, source: Inputs, detector: Detector) -> Lookout:
        track = self.track or TrackSettings()
        zones = [zone.named(name) for name, zone in self.zones.items()]
        lines = [line.named(name) for name, line in self.lines.items()]
        return Lookout(
            stream,
            Tracker(detector.threshold, track.patience, source.live),
            zones if zones or lines else [Zone("view")],
            lines,
            track.anchor or ("centre" if detector.model.overhead else "foot"),
            source.outage if isinstance(source, Live) else inf,
        )

"""Counts by zone and date, in which no ground is counted twice and unseen ground is not empty."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from foveate.operators.geography import WGS84, OffTheMapError, project
from foveate.operators.layers import OUTLINE_STEPS, Layer, Shapes
from foveate.operators.sinks.sightings import Sighting
from foveate.stream.protocols import InputError

SAME_OBJECT = 0.3
"""The IoU above which two scenes of a day show one object."""
SLIVER = 1e-6
"""A share of a zone so small that it is only the rounding of an edge."""


class Count(NamedTuple):
    zone: int
    date: str | None
    label: str | None
    objects: int | None
    """None if none of the zone was observed."""
    observed: float
    """The share of the zone."""
    observed_km2: float


class _Seen(NamedTuple):
    """A scene on the plane."""

    ground: BaseGeometry
    shapes: Shapes
    labels: NDArray[np.object_]


def census(scenes: Sequence[Sighting], zones: Layer | None, threshold: float) -> list[Count]:
    """With no zones, all the ground that was ever observed is one. Dates are in UTC."""
    plane = _equal_area(scenes)
    days: dict[str, list[_Seen]] = defaultdict(list)
    for scene in sorted(scenes, key=lambda scene: (scene.time or "", scene.source)):
        kept = scene.scores >= threshold
        ground = _flat(np.array([scene.observed]), WGS84, plane)[0]
        seen = _Seen(ground, _flat(scene.shapes[kept], WGS84, plane), scene.labels[kept])
        days[(scene.time or "")[:10]].append(seen)
    grounds = {day: shapely.union_all([each.ground for each in seen]) for day, seen in days.items()}
    areas = _zones(zones, plane) if zones else np.array([shapely.union_all([*grounds.values()])])
    names = sorted({str(label) for scene in scenes for label in set(scene.labels)})
    counts = []
    for day, together in days.items():
        points, labels = _once(together)
        found = _in_zones(points, areas) if zones else [(row, 0) for row in range(len(points))]
        totals = Counter((zone, labels[row]) for row, zone in found)
        observed = np.nan_to_num(shapely.area(shapely.intersection(areas, grounds[day])))
        shares = observed / np.fmax(shapely.area(areas), 1e-9)
        for zone, (share, area) in enumerate(zip(shares.tolist(), observed.tolist(), strict=True)):
            for name in (*names,) or (None,):
                objects = totals[zone, name] or (0 if share > SLIVER else None)
                facts = objects, round(share, 4), round(area / 1e6, 6)
                counts.append(Count(zone, day or None, name, *facts))
    return sorted(counts, key=lambda count: (count.zone, count.date or ""))


def _once(scenes: list[_Seen]) -> tuple[Shapes, NDArray[np.object_]]:
    """Each place belongs to one scene, and that scene alone says what is there.

    It is the first that sees it from well inside, since an edge cuts objects. An object that two
    scenes show takes its place from the first, so that it cannot fall on both sides of a border.
    """
    shapes = np.concatenate([scene.shapes for scene in scenes])
    labels = np.concatenate([scene.labels for scene in scenes])
    finders = np.repeat(np.arange(len(scenes)), [len(scene.shapes) for scene in scenes])
    points = shapely.centroid(shapes)
    if len(scenes) == 1 or not len(shapes):
        return points, labels
    first, later = shapely.STRtree(shapes).query(shapes, "intersects")
    first, later = (rows[finders[first] < finders[later]] for rows in (first, later))
    shared = shapely.area(shapely.intersection(shapes[first], shapes[later]))
    same = shared > SAME_OBJECT * (
        shapely.area(shapes[first]) + shapely.area(shapes[later]) - shared
    )
    leaders = np.arange(len(shapes))
    np.minimum.at(leaders, later[same], first[same])
    points = points[leaders]

    rim = float(np.sqrt(np.quantile(shapely.area(shapes), 0.9)))
    grounds = np.array([scene.ground for scene in scenes])
    claims = np.concatenate([shapely.buffer(grounds, -rim, quad_segs=1), grounds])
    claimants, rows = shapely.STRtree(points).query(claims, "intersects")
    best = finders[leaders] + len(claims)  # Just outside every outline, it is its first finder's.
    np.minimum.at(best, rows, claimants)
    owned = best % len(scenes) == finders
    return points[owned], labels[owned]


def _in_zones(points: Shapes, areas: Shapes) -> list[tuple[int, int]]:
    zones, rows = shapely.STRtree(points).query(areas, "contains")
    return list(zip(rows.tolist(), zones.tolist(), strict=True))


def _equal_area(scenes: Sequence[Sighting]) -> str:
    seen = (scene.observed for scene in scenes if not scene.observed.is_empty)
    middle = next(seen, shapely.Point(0, 0)).representative_point()
    return f"+proj=laea +lat_0={middle.y:.0f} +lon_0={middle.x:.0f} +datum=WGS84 +units=m"


def _zones(zones: Layer, plane: str) -> Shapes:
    steps = np.nan_to_num(shapely.length(zones.shapes)) / (4 * OUTLINE_STEPS)
    try:
        return _flat(
            shapely.segmentize(zones.shapes, np.where(steps > 0, steps, 1)), zones.crs, plane
        )
    except OffTheMapError as error:
        raise InputError(f"{zones.path}: does not fit its coordinate system ({error})") from error


def _flat(shapes: Shapes, crs: str, plane: str) -> Shapes:
    moved: Shapes = shapely.make_valid(
        shapely.transform(shapes, lambda xy: project(xy, crs, plane))
    )
    return moved

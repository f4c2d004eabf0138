"""`foveate count` as a function."""

import csv
import io
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import shapely

from foveate.deployments.models import Location
from foveate.operators.atomic import publish, require_writable, write_whole, writing
from foveate.operators.census import census
from foveate.operators.geography import WGS84, project
from foveate.operators.layers import Layer, split_layer_name
from foveate.operators.sinks.sightings import read_sightings
from foveate.operators.sinks.table import no_formula
from foveate.stream.protocols import InputError

COLUMNS = ("zone", "date", "label", "count", "observed", "observed_km2")
ZONE_FIELDS = ("name", "zone", "id")
_DRIVERS = {".geojson": "GeoJSON", ".gpkg": "GPKG"}


def count(
    layers: Location | Sequence[Location],
    by: Location | None = None,
    *,
    zone_field: str | None = None,
    threshold: float = 0.0,
    output: Location | None = None,
) -> list[dict[str, Any]]:
    """Count the objects of `detect`'s or `run`'s layers, for each zone, date and class.

    `observed` is the share of the zone that was looked at on that date. Where none of it was, the
    count is None. `output` is a .csv file, or a .geojson or .gpkg one with the zones' shapes.
    """
    paths = list(map(Path, [layers] if isinstance(layers, str | PathLike) else layers))
    zones = None if by is None else Layer.read(Path(by)).polygons()
    if output is not None:
        _require_room(Path(output), paths, zones)
    names = _zone_names(zones, zone_field) if zones else ["all"]
    tallies = census(read_sightings(paths), zones, threshold)
    rows = [dict(zip(COLUMNS, (names[each.zone], *each[1:]), strict=True)) for each in tallies]
    if output is not None and zones is not None and Path(output).suffix.lower() in _DRIVERS:
        shapes = shapely.transform(zones.shapes, lambda xy: project(xy, zones.crs, WGS84))
        _write_layer(Path(output), rows, shapes[[each.zone for each in tallies]])
    elif output is not None:
        csv.writer(text := io.StringIO(), lineterminator="\n").writerows(table(rows))
        write_whole(Path(output), text.getvalue().encode())
    return rows


def table(rows: list[dict[str, Any]]) -> list[Sequence[object]]:
    """With a header, and no text that a spreadsheet would take for a formula."""
    cells = ([no_formula(v) if isinstance(v, str) else v for v in row.values()] for row in rows)
    return [COLUMNS, *cells]


def _zone_names(zones: Layer, field: str | None) -> list[str]:
    by_case = {name.lower(): name for name in zones.fields}
    field = field or next((by_case[name] for name in ZONE_FIELDS if name in by_case), None)
    values = zones.field(field).tolist() if field else [None] * len(zones.shapes)
    return [str(row if value is None else value) for row, value in enumerate(values, 1)]


def _require_room(output: Path, layers: list[Path], zones: Layer | None) -> None:
    kinds = [".csv", *(_DRIVERS if zones else ())]
    if output.suffix.lower() not in kinds:
        raise InputError(f"{output}: these counts must end in one of {', '.join(kinds)}")
    require_writable(output)
    inputs = [split_layer_name(path)[0] for path in layers] + ([zones.path] if zones else [])
    if output.resolve() in map(Path.resolve, inputs):
        raise InputError(f"{output}: is one of the inputs; choose another name for the output")
    if Path(f"{output}-wal").exists():
        raise InputError(f"{output}: another program has it open; close it, or choose another name")


def _write_layer(output: Path, rows: list[dict[str, Any]], shapes: np.ndarray) -> None:
    from pyogrio import raw

    kinds = (object, object, object, np.int64, float, float)
    columns = [
        np.array([row[name] or kind() if kind is not object else row[name] for row in rows], kind)
        for name, kind in zip(COLUMNS, kinds, strict=True)
    ]
    unobserved = np.array([row["count"] is None for row in rows], bool)
    driver = _DRIVERS[output.suffix.lower()]
    with writing(output), TemporaryDirectory(prefix=".foveate-", dir=output.parent) as folder:
        raw.write(
            str(draft := Path(folder, output.name)),
            shapely.to_wkb(shapes),
            columns,
            COLUMNS,
            field_mask=[unobserved if name == "count" else None for name in COLUMNS],
            layer="counts",
            driver=driver,
            geometry_type="MultiPolygon",
            promote_to_multi=True,
            crs=WGS84,
            **({"VERSION": "1.2"} if driver == "GPKG" else {"RFC7946": "YES"}),
        )
        publish(draft, output)

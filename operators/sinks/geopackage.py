"""GeoPackage, written through SQLite so that a commit is a transaction and rows can be replaced.

The layer `objects` has a polygon for each object, and `scenes` the ground that each scene observed.
"""

import sqlite3
import struct
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from uuid import uuid4

import shapely
from shapely.geometry.base import BaseGeometry

from foveate.operators.atomic import publish, writing
from foveate.operators.frame import Result
from foveate.operators.geography import WGS84
from foveate.operators.plain import printable
from foveate.operators.sinks.geography import footprint, outlines
from foveate.operators.sinks.spool import CannotResumeError, Spool, hidden_beside
from foveate.stream.protocols import InputError, State

BUSY_SECONDS = 10.0
"""How long to wait for a GIS to let go of the file."""
_SRS = 4326
_GEOMETRY_HEADER = struct.pack("<2sBBi", b"GP", 0, 1, _SRS)
_SCHEMA = f"""
    BEGIN;
    PRAGMA application_id = {int.from_bytes(b"GPKG")};
    PRAGMA user_version = 10200;
    CREATE TABLE gpkg_spatial_ref_sys (
        srs_name TEXT NOT NULL, srs_id INTEGER NOT NULL PRIMARY KEY, organization TEXT NOT NULL,
        organization_coordsys_id INTEGER NOT NULL, definition TEXT NOT NULL, description TEXT);
    CREATE TABLE gpkg_contents (
        table_name TEXT NOT NULL PRIMARY KEY, data_type TEXT NOT NULL, identifier TEXT UNIQUE,
        description TEXT DEFAULT '',
        last_change DATETIME NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ','now')),
        min_x DOUBLE, min_y DOUBLE, max_x DOUBLE, max_y DOUBLE,
        srs_id INTEGER REFERENCES gpkg_spatial_ref_sys (srs_id));
    CREATE TABLE gpkg_geometry_columns (
        table_name TEXT NOT NULL UNIQUE REFERENCES gpkg_contents (table_name),
        column_name TEXT NOT NULL, geometry_type_name TEXT NOT NULL,
        srs_id INTEGER NOT NULL REFERENCES gpkg_spatial_ref_sys (srs_id),
        z TINYINT NOT NULL, m TINYINT NOT NULL, PRIMARY KEY (table_name, column_name));
    CREATE TABLE objects (
        fid INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL, geom MULTIPOLYGON,
        label TEXT, score REAL, source TEXT, time DATETIME, scene INTEGER);
    CREATE INDEX objects_by_scene ON objects (scene);
    CREATE TABLE scenes (
        fid INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL, geom MULTIPOLYGON,
        source TEXT, time DATETIME, complete BOOLEAN, model TEXT, scene INTEGER, run TEXT);
    CREATE INDEX scenes_by_source ON scenes (source);
    INSERT INTO gpkg_spatial_ref_sys VALUES
        ('Undefined Cartesian', -1, 'NONE', -1, 'undefined', NULL),
        ('Undefined geographic', 0, 'NONE', 0, 'undefined', NULL),
        ('WGS 84', {_SRS}, 'EPSG', {_SRS}, '{{wkt}}', NULL);
    INSERT INTO gpkg_contents (table_name, data_type, identifier, srs_id) VALUES
        ('objects', 'features', 'objects', {_SRS}), ('scenes', 'features', 'scenes', {_SRS});
    INSERT INTO gpkg_geometry_columns
        SELECT table_name, 'geom', 'MULTIPOLYGON', {_SRS}, 0, 0 FROM gpkg_contents;
    COMMIT;
"""


class GeoPackage:
    """A `Sink`. With `append` it writes to the output itself, which a GIS can show meanwhile."""

    def __init__(self, output: Path, append: bool) -> None:
        self._output = output.resolve()
        self.fingerprint = str(self._output)
        self._path = self._output if append else hidden_beside(self._output, ".draft")
        self._claim = Spool(self._output)
        """An empty file, held so that no other run writes here."""
        self._database: sqlite3.Connection | None = None
        self._run, self._object, self._scene = "", 0, 1

    def open(self, state: State) -> None:
        self._claim.open(None, b"")
        with self._access():
            if self._path != self._output:
                self._prepare_draft(resuming=state is not None)
            self._database = database = sqlite3.connect(
                self._path, BUSY_SECONDS, check_same_thread=False
            )
            if not database.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
                from rasterio.crs import CRS

                database.executescript(_SCHEMA.format(wkt=CRS.from_string(WGS84).to_wkt()))
            self._go_back(database, state)
            database.commit()

    def write(self, result: Result) -> None:
        found, place, database = result.detections, result.place, self._opened()
        source = printable(place.source)
        time = place.acquired and place.acquired.replace("Z", ".000Z")
        objects = zip(
            map(_blob, outlines(result)), found.labels, found.scores.round(6), strict=True
        )
        rows = [
            (fid, *each, source, time, self._scene)
            for fid, each in enumerate(objects, self._object + 1)
        ]
        with self._access():
            database.executemany("INSERT INTO objects VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
            self._object += len(rows)
            if result.closes:
                self._replace_earlier(source, complete=not result.failure)
                facts = source, time, not result.failure, result.model, self._scene, self._run
                row = self._scene, _blob(footprint(result)), *facts
                database.execute("INSERT INTO scenes VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)
                self._scene += 1

    def commit(self) -> State:
        with self._access():
            self._opened().commit()
        return [self._run, self._object, self._scene]

    def finish(self) -> None:
        if self._database is not None and self._path != self._output:
            with self._access():
                if _is_database(self._output):
                    # A GIS may have it open, with a journal that a renamed file would not match.
                    copy_database(self._database, self._output)
                    self._path.unlink()
                else:
                    publish(self._path, self._output)
        self.close()

    def close(self) -> None:
        if self._database is not None:
            self._database.close()
        self._database = None
        self._claim.discard()

    def discard(self) -> None:
        self.close()
        if self._path != self._output and not self._claim.path.exists():
            self._remove_draft()

    def _prepare_draft(self, resuming: bool) -> None:
        if not resuming:
            self._remove_draft()
        elif not self._path.exists() and _is_database(self._output):
            with closing(sqlite3.connect(self._output, BUSY_SECONDS)) as published:
                copy_database(published, self._path)  # The run may have crashed after publishing.

    def _remove_draft(self) -> None:
        for path in (Path(f"{self._path}-journal"), self._path):
            path.unlink(missing_ok=True)

    def _go_back(self, database: sqlite3.Connection, state: State) -> None:
        last = "SELECT coalesce(max(fid), 0) FROM"
        objects, scenes = database.execute(f"SELECT ({last} objects), ({last} scenes)").fetchone()
        self._run, self._object, self._scene = state or (uuid4().hex[:8], objects, scenes + 1)
        strangers = database.execute("SELECT count(*) FROM scenes WHERE run != ?", [self._run])
        lost = objects < self._object or scenes + 1 < self._scene or strangers.fetchone()[0]
        if lost and self._path != self._output:
            self.discard()
            raise CannotResumeError(
                f"{self._output}: cannot resume, because its draft was changed or removed"
            )
        database.execute("DELETE FROM scenes WHERE fid >= ?", [self._scene])
        database.execute("DELETE FROM objects WHERE fid > ?", [self._object])
        if state is None:  # Those of a scene that an earlier run never closed.
            database.execute("DELETE FROM objects WHERE scene >= ?", [self._scene])

    def _replace_earlier(self, source: str, complete: bool) -> None:
        """A scene that was read only in part never displaces one that was read whole."""
        earlier = "FROM scenes WHERE source = ? AND (? OR NOT complete)"
        for query in (f"FROM objects WHERE scene IN (SELECT fid {earlier})", earlier):
            self._opened().execute(f"DELETE {query}", [source, complete])

    def _opened(self) -> sqlite3.Connection:
        if self._database is None:
            raise ValueError(f"{self._output} is not open")
        return self._database

    @contextmanager
    def _access(self) -> Iterator[None]:
        try:
            with writing(self._output):
                yield
        except sqlite3.Error as error:
            cause = "another program has it locked" if "locked" in str(error) else error
            raise InputError(f"{self._output}: cannot be written ({cause})") from None


def _blob(shape: BaseGeometry) -> bytes | None:
    if shape.is_empty:
        return None
    return _GEOMETRY_HEADER + shapely.MultiPolygon(list(shapely.get_parts(shape))).wkb


def _is_database(path: Path) -> bool:
    with suppress(FileNotFoundError), path.open("rb") as file:
        return file.read(15) == b"SQLite format 3"
    return False


def copy_database(source: sqlite3.Connection, target: Path) -> None:
    def give_up_if_busy(status: int, _remaining: int, _total: int) -> None:
        if status in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            raise sqlite3.OperationalError("database is locked")

    with closing(sqlite3.connect(target, BUSY_SECONDS)) as database:
        source.backup(database, progress=give_up_if_busy)

"""Drawn scenes with a place on the map, layers over them, and a web server for both."""

import json
import re
import threading
from contextlib import contextmanager
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import numpy as np
import shapely
from pyogrio import raw
from rasterio import Affine

from foveate.deployments.harbour import Harbour
from foveate.operators.geography import project
from foveate.operators.layers import Layer
from tests.operators.sources.making import raster

CRS, WEST, NORTH, PIXEL = "EPSG:32617", 400_000, 3_000_000, 0.5


@cache
def harbour(seed=7, size=(1040, 780)):
    """(3, height, width) pixels, and the boats' boxes."""
    pixels, boxes = Harbour(seed, size).frame(1.0)
    return np.moveaxis(pixels, 2, 0).clip(min=1), boxes


def scene(path, pixels=None, left=0, **profile):
    """`left` is the column of the usual grid at which it starts."""
    place = {"crs": CRS, "transform": Affine(PIXEL, 0, WEST + left * PIXEL, 0, -PIXEL, NORTH)}
    return raster(path, harbour()[0] if pixels is None else pixels, **place | profile)


def on_ground(pixels):
    return np.multiply(pixels, (PIXEL, -PIXEL)) + np.array([WEST, NORTH])


def area(*box):
    return shapely.transform(shapely.box(*box), on_ground)


def layer(path, shapes, crs=CRS, name=None, **fields):
    shapes = shapely.transform(np.array(shapes), lambda xy: project(xy, CRS, crs))
    columns = [np.array(values, object) for values in fields.values()]
    wkb = shapely.to_wkb(shapes)
    raw.write(str(path), wkb, columns, list(fields), layer=name, geometry_type="Unknown", crs=crs)
    return path


def places(path):
    """The centres of a written layer's objects, in pixels of the usual grid."""
    found = Layer.read(path, "objects" if path.suffix == ".gpkg" else None)
    ground = project(shapely.get_coordinates(shapely.centroid(found.shapes)), found.crs, CRS)
    return (ground - (WEST, NORTH)) / (PIXEL, -PIXEL)


def assert_same_places(found, expected, within=6):
    """A tolerance of a pixel or more means other pixels, which may tip one doubtful object."""
    near, doubtful = np.linalg.norm(found[:, None] - expected, axis=2) < within, int(within >= 1)
    assert near.any()
    assert (near.sum(axis=0) != 1).sum() + (~near.any(axis=1)).sum() <= doubtful


@contextmanager
def serving(folder, intercept=lambda path, body: None):
    """Files with ranges, on loopback. `intercept` may answer with a status or a document."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            answer, file = intercept(self.path, body), folder / urlsplit(self.path).path[1:]
            status, content, headers = 200, b"", {"Accept-Ranges": "bytes"}
            if isinstance(answer, dict):
                content = json.dumps(answer).encode()
            elif answer or not file.is_file():
                status = answer or 404
            else:
                content = file.read_bytes()
                if span := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", "")):
                    first, last = int(span[1]), min(int(span[2] or len(content)), len(content) - 1)
                    headers["Content-Range"] = f"bytes {first}-{last}/{len(content)}"
                    status, content = 206, content[first : last + 1]
            self.send_response(status)
            for name, value in (headers | {"Content-Length": len(content)}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else content)

        do_HEAD = do_POST = do_GET  # noqa: N815

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()

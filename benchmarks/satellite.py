"""Accuracy on real aerial imagery: python -m benchmarks.satellite [trees] [encodings] [corner]"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import rasterio
import shapely
from rasterio.warp import Resampling, calculate_default_transform, reproject

import foveate
from benchmarks.common import DATA, WORK, begin, print_table
from foveate.operators.detections import centres
from foveate.operators.geography import from_pixels

TREES = DATA / "trees"
CROWN, MATCH = "8m", 6
CHIP, CHIPS_ACROSS, PIXEL = 256, 6, 0.6
UTM, WEST, NORTH = "EPSG:26911", 400_000, 3_800_000
GRID = rasterio.Affine(PIXEL, 0, WEST, 0, -PIXEL, NORTH)


def trained(name: str, labels: Path, **options: object) -> Path:
    path = WORK / f"{name}.fov"
    if not path.exists():
        foveate.train(labels, path, overhead=True, size=CROWN, note=print, **options)
    return path


def trees() -> None:
    figures = foveate.evaluate(
        trained("trees", TREES / "train"), TREES / "test", within=f"{MATCH}m"
    )
    keys = ("objects", "threshold", "precision", "recall", "f1", "count_bias", "best_f1")
    print(figures["ground"])
    print_table(keys, [[figures[key] for key in keys]])


def encodings() -> None:
    """One scene stored in several ways. "Same place" is the share within 3 m of an original's."""
    model, (pixels, _) = trained("trees", TREES / "train"), mosaic()
    places = {}
    for name, (values, crs, grid) in _variants(pixels):
        (result,) = foveate.results(model, save(WORK / "encoding.tif", values, crs, grid))
        points = from_pixels(centres(result.detections.boxes), result.place.georeference, UTM)
        places[name] = shapely.points(points)
    original = shapely.STRtree(places["uint8"])
    rows = [
        (name, len(found), len(found) / len(original), _share_near(original, found))
        for name, found in places.items()
    ]
    print_table(("stored as", "count", "ratio", "same place"), rows)


def corner() -> None:
    """A quarter of a scene is labelled, and the other three are scored."""
    pixels, points = mosaic()
    scene, side = save(WORK / "mosaic.tif", pixels), CHIP * CHIPS_ACROSS * PIXEL
    quarter = shapely.box(WEST, NORTH - side / 2, WEST + side / 2, NORTH)
    rest = shapely.box(WEST, NORTH - side, WEST + side, NORTH) - quarter
    marked = layer("corner", points[shapely.contains(quarter, points)])
    scoring = {"images": scene, "aoi": layer("rest", [rest]), "within": f"{MATCH}m"}
    rows = []
    for name, aoi in (("with-aoi", layer("quarter", [quarter])), ("without-aoi", None)):
        model = trained(f"corner-{name}", marked, images=scene, aoi=aoi)
        figures = foveate.evaluate(model, layer("all", points), **scoring)
        rows.append((name, *(figures[key] for key in ("objects", "recall", "precision", "f1"))))
    print_table(("trained", "objects elsewhere", "recall", "precision", "F1"), rows)


def mosaic() -> tuple[np.ndarray, np.ndarray]:
    """Test chips side by side, in a seeded order, and their trees."""
    files = np.random.default_rng(0).permutation(sorted((TREES / "test").glob("*.tif")))
    pixels, points = np.zeros((4, *[CHIP * CHIPS_ACROSS] * 2), np.uint8), []
    for file, (row, column) in zip(files, np.ndindex(CHIPS_ACROSS, CHIPS_ACROSS), strict=False):
        x, y = column * CHIP, row * CHIP
        with rasterio.open(file) as chip:
            pixels[:, y : y + CHIP, x : x + CHIP] = chip.read()
            shift = np.subtract((WEST + x * PIXEL, NORTH - y * PIXEL), chip.xy(0, 0, offset="ul"))
        marks = shapely.from_geojson(file.with_suffix(".geojson").read_text())
        points.append(shapely.get_coordinates(marks) + shift)
    return pixels, shapely.points(np.vstack(points))


def save(path: Path, values: np.ndarray, crs: str = UTM, grid: rasterio.Affine = GRID) -> Path:
    count, height, width = values.shape
    profile = {"dtype": values.dtype, "photometric": "minisblack", "nodata": 0}
    with rasterio.open(path, "w", "GTiff", width, height, count, crs, grid, **profile) as dataset:
        dataset.write(values)
    return path


def layer(name: str, shapes: list | np.ndarray) -> Path:
    features = [{"type": "Feature", "geometry": shape.__geo_interface__} for shape in shapes]
    crs = {"type": "name", "properties": {"name": UTM}}
    path = WORK / f"{name}.geojson"
    path.write_text(json.dumps({"type": "FeatureCollection", "crs": crs, "features": features}))
    return path


def _variants(pixels: np.ndarray) -> Iterator[tuple[str, tuple]]:
    yield "uint8", (pixels, UTM, GRID)
    for factor in (257, 40, 16, 23):
        yield f"uint16, times {factor}", (pixels.astype(np.uint16) * factor, UTM, GRID)
    yield "float32, 0 to 1", (pixels / np.float32(255), UTM, GRID)
    side = pixels.shape[1]
    bounds = rasterio.transform.array_bounds(side, side, GRID)
    for name, crs, resolution, method in (
        ("EPSG:4326, bilinear", "EPSG:4326", None, Resampling.bilinear),
        ("EPSG:4326, nearest", "EPSG:4326", None, Resampling.nearest),
        ("EPSG:3857, cubic", "EPSG:3857", None, Resampling.cubic),
        ("half the pixel, bilinear", UTM, PIXEL / 2, Resampling.bilinear),
        ("half the pixel, cubic", UTM, PIXEL / 2, Resampling.cubic),
    ):
        grid, width, height = calculate_default_transform(
            UTM, crs, side, side, *bounds, resolution=resolution
        )
        warped = np.zeros((len(pixels), height, width), np.uint8)
        places = {"src_transform": GRID, "src_crs": UTM, "dst_transform": grid, "dst_crs": crs}
        reproject(pixels, warped, resampling=method, **places)
        yield name, (warped, crs, grid)


def _share_near(original: shapely.STRtree, found: np.ndarray) -> float:
    return len(set(original.query(found, "dwithin", MATCH / 2)[0])) / len(found)


if __name__ == "__main__":
    begin()
    parts = {part.__name__: part for part in (trees, encodings, corner)}
    for name in sys.argv[1:] or parts:
        parts[name]()

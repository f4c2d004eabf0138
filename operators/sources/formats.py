"""Which files are inputs, by their suffix in lower case."""

from pathlib import Path

PHOTO_SUFFIXES = frozenset(
    {".avif", ".bmp", ".jfif", ".jpeg", ".jpg", ".pgm", ".png", ".pnm", ".ppm", ".webp"}
)
RASTER_DRIVERS = {
    ".geotiff": "GTiff",
    ".gtiff": "GTiff",
    ".img": "HFA",
    ".j2k": "JP2OpenJPEG",
    ".jp2": "JP2OpenJPEG",
    ".nitf": "NITF",
    ".ntf": "NITF",
    ".tif": "GTiff",
    ".tiff": "GTiff",
    ".vrt": "VRT",
}
VIDEO_SUFFIXES = frozenset(
    {".3gp", ".asf", ".avi", ".flv", ".gif", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg"}
    | {".mpg", ".mts", ".mxf", ".ogv", ".ts", ".webm", ".wmv"}
    | {".264", ".265", ".h264", ".h265", ".hevc", ".ivf", ".mjpeg", ".mjpg", ".y4m"}
)
MEDIA_SUFFIXES = PHOTO_SUFFIXES | RASTER_DRIVERS.keys() | VIDEO_SUFFIXES
FOLDER_SUFFIXES = MEDIA_SUFFIXES - {".vrt"}
"""A VRT counts only when named, since the rasters that it points to usually lie beside it."""
COCO_SUFFIX = ".json"


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES

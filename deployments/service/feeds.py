"""The kinds of `source:` that are scenes on the map: a watched folder, a catalogue, XYZ tiles."""

from abc import abstractmethod
from datetime import date
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field, NonNegativeFloat, PositiveFloat, ValidationInfo

from foveate.deployments.scenes import viewing_for
from foveate.deployments.service.kinds import Place, Settings, Several
from foveate.operators.cortex.detector import Detector
from foveate.operators.imagery import Viewing
from foveate.operators.sources.feed import Feed, Supplier
from foveate.operators.sources.journal import Journal
from foveate.operators.urls import is_url
from foveate.stream import InputError


def _near_or_far(text: str, info: ValidationInfo) -> str:
    folder: Path = info.context["folder"] if info.context else Path()
    return text if is_url(text) else str(folder / Path(text).expanduser())


Address = Annotated[str, AfterValidator(_near_or_far)]
"""A URL, or a path relative to the configuration file."""
Bounds = tuple[float, float, float, float]
"""West, south, east and north, in degrees."""


class SceneSettings(Settings):
    tile: int | None = Field(default=None, ge=32)
    bands: Several[str] | None = None
    aoi: Place | None = None
    mask: Address | None = Field(default=None, repr=False)

    def viewing(self, detector: Detector) -> Viewing:
        return viewing_for(detector.model, self.bands, self.aoi, self.mask)


class FeedSettings(SceneSettings):
    follow: bool = True
    poll: PositiveFloat

    @abstractmethod
    def supplier(self) -> Supplier: ...

    def feed(self, detector: Detector, journal: Journal) -> Feed:
        self._area()  # Refuses a bad one now, rather than with each scene.
        poll = self.poll if self.follow else None
        tiling = detector.tiling(self.tile)
        return Feed(self.supplier(), journal, tiling, self.viewing(detector), poll)

    def _area(self) -> Bounds | None:
        from foveate.operators.layers import Layer

        return None if self.aoi is None else Layer.read(self.aoi).polygons().degrees()


class WatchSettings(FeedSettings):
    watch: Place
    poll: PositiveFloat = 5
    settle: NonNegativeFloat = 10

    def supplier(self) -> Supplier:
        from foveate.operators.sources.watch import WatchedFolder

        return WatchedFolder(self.watch, self.settle, self.mask)


class StacSettings(FeedSettings):
    stac: Address = Field(repr=False)
    assets: Several[str] = ()
    mask_asset: str | None = None
    collections: Several[str] = ()
    bbox: Bounds | None = None
    since: date | None = None
    until: date | None = None
    max_cloud: float | None = Field(default=None, ge=0, le=100)
    poll: PositiveFloat = 900

    def supplier(self) -> Supplier:
        from foveate.operators.sources.stac import Catalogue, Search

        bounds = self.bbox or self._area()
        search = Search(self.collections, bounds, self.since, self.until, self.max_cloud)
        return Catalogue(self.stac, search, self.assets, self.mask_asset)


class XyzSettings(FeedSettings):
    xyz: str = Field(repr=False)
    zoom: int = Field(ge=0, le=24)
    bbox: Bounds | None = None
    acquired: date | None = None
    follow: bool = False
    poll: PositiveFloat = 60

    def supplier(self) -> Supplier:
        from foveate.operators.sources.xyz import TileService

        if (bounds := self.bbox or self._area()) is None:
            raise InputError("XYZ tiles need an area: give `bbox` or `aoi`")
        return TileService(self.xyz, self.zoom, bounds, self.acquired)


KINDS: dict[str, Any] = {"watch": WatchSettings, "stac": StacSettings, "xyz": XyzSettings}

"""A catalogue item's files as one raster, with the names and scales that the catalogue gives."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any, NamedTuple, Self
from xml.etree.ElementTree import Element, SubElement, tostring

import rasterio
from rasterio.dtypes import dtype_rev, typename_fwd
from rasterio.enums import MaskFlags
from rasterio.io import DatasetReader

from foveate.operators.imagery import Viewing
from foveate.operators.sources.georeference import open_dataset
from foveate.operators.sources.raster import Raster
from foveate.operators.sources.remote import GDAL_OPTIONS, driver_for, gdal_path
from foveate.operators.urls import is_url
from foveate.stream.protocols import InputError

_REAL_DRIVERS = ("GTiff", "JP2OpenJPEG")
"""Not VRT, through which a catalogue could name any file."""


class Band(NamedTuple):
    name: str | None = None
    scale: float | None = None
    offset: float | None = None
    nodata: float | str | None = None


@dataclass(frozen=True)
class Asset:
    key: str
    address: str = field(repr=False)
    bands: tuple[Band, ...] = ()

    @classmethod
    def of(cls, key: str, address: str, entry: dict[str, Any]) -> Self:
        """From STAC 1.1's `bands`, or the extensions that it replaced."""
        lists = (entry.get(name, ()) for name in ("raster:bands", "eo:bands", "bands"))
        bands = []
        for parts in zip_longest(*lists, fillvalue={}):
            facts = {k.rpartition(":")[2]: v for part in (entry, *parts) for k, v in part.items()}
            name = facts.get("common_name") or facts.get("name")
            bands.append(Band(name, *map(facts.get, ("scale", "offset", "nodata"))))
        return cls(key, address, tuple(bands))

    @property
    def path(self) -> str:
        return gdal_path(self.address) if is_url(self.address) else self.address

    @property
    def driver(self) -> str:
        driver = driver_for(self.address)
        return driver if driver in _REAL_DRIVERS else _REAL_DRIVERS[0]


def open_assets(name: str, assets: Sequence[Asset], viewing: Viewing) -> Raster:
    if len(assets) == 1 and set(assets[0].bands) <= {Band()}:
        return Raster(name, assets[0].driver, viewing, assets[0].path)
    with rasterio.Env(**GDAL_OPTIONS):
        datasets = [open_dataset(name, asset.driver, asset.path) for asset in assets]
        return Raster(name, "VRT", viewing, _stack(name, assets, datasets))


def _stack(name: str, assets: Sequence[Asset], datasets: list[DatasetReader]) -> str:
    """A VRT on the grid of the finest."""
    finest = max(datasets, key=lambda dataset: dataset.width)
    if any(each.crs != finest.crs or each.bounds != finest.bounds for each in datasets):
        raise InputError(f"{name}: its assets do not cover the same ground")
    root = Element("VRTDataset", rasterXSize=str(finest.width), rasterYSize=str(finest.height))
    if finest.crs:
        SubElement(root, "SRS").text = finest.crs.to_wkt()
        SubElement(root, "GeoTransform").text = ",".join(map(repr, finest.transform.to_gdal()))
    for asset, dataset in zip(assets, datasets, strict=True):
        for index in range(dataset.count):
            said = asset.bands[index] if index < len(asset.bands) else Band()
            kind = typename_fwd[dtype_rev[dataset.dtypes[index]]]
            band = SubElement(root, "VRTRasterBand", dataType=kind)
            facts = {
                "Description": said.name or dataset.descriptions[index],
                "ColorInterp": dataset.colorinterp[index].name,
                "NoDataValue": said.nodata if dataset.nodata is None else dataset.nodata,
                "Scale": said.scale or dataset.scales[index],
                "Offset": said.offset or dataset.offsets[index],
            }
            if dataset.count == 1:
                facts["Description"] = facts["Description"] or asset.key
            for tag, value in facts.items():
                if value is not None:
                    SubElement(band, tag).text = str(value)
            _add_source(band, asset, str(index + 1), dataset, finest)
    if finest.mask_flag_enums[0] == [MaskFlags.per_dataset]:
        mask = SubElement(SubElement(root, "MaskBand"), "VRTRasterBand", dataType="Byte")
        _add_source(mask, assets[datasets.index(finest)], "mask,1", finest, finest)
    return tostring(root, encoding="unicode")


def _add_source(
    band: Element, asset: Asset, number: str, dataset: DatasetReader, grid: DatasetReader
) -> None:
    source = SubElement(band, "SimpleSource")
    SubElement(source, "SourceFilename", relativeToVRT="0").text = asset.path
    SubElement(source, "SourceBand").text = number
    for tag, each in (("SrcRect", dataset), ("DstRect", grid)):
        SubElement(source, tag, xOff="0", yOff="0", xSize=str(each.width), ySize=str(each.height))

"""Scenes from a STAC API's search, or from a static catalogue."""

import hashlib
import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urljoin

from foveate.operators.imagery import Viewing
from foveate.operators.sources.acquisition import parse_time
from foveate.operators.sources.assets import Asset, open_assets
from foveate.operators.sources.feed import Offer
from foveate.operators.sources.listing import File
from foveate.operators.sources.remote import TIMEOUT, driver_for, fetch
from foveate.operators.sources.scene import Scene
from foveate.operators.urls import is_url, redact, without_secrets
from foveate.stream.protocols import InputError

MAX_DOCUMENTS = 100_000
USUAL_ASSETS = ("visual", "image", "analytic", "data")

Document = dict[str, Any]
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Search:
    collections: tuple[str, ...] = ()
    bounds: tuple[float, float, float, float] | None = None
    since: date | None = None
    until: date | None = None
    max_cloud: float | None = None

    @property
    def period(self) -> str | None:
        """As RFC 3339 has it."""
        since = f"{self.since}T00:00:00Z" if self.since else ".."
        until = f"{self.until}T23:59:59Z" if self.until else ".."
        return f"{since}/{until}" if self.since or self.until else None

    def narrow(self, items: str) -> str:
        """The address of a collection's items, so that its server leaves out what it can."""
        given = {"bbox": ",".join(map(str, self.bounds or ())), "datetime": self.period}
        query = urlencode({key: value for key, value in given.items() if value})
        return f"{items}{'&' if '?' in items else '?'}{query}" if query and is_url(items) else items

    def admits(self, item: Document) -> bool:
        properties = item["properties"]
        day, cloud = (_acquired(item) or "")[:10], properties.get("eo:cloud_cover")
        return not (
            (self.collections and item.get("collection") not in self.collections)
            or (self.since and day < str(self.since))
            or (self.until and day > str(self.until))
            or (self.max_cloud is not None and cloud is not None and cloud > self.max_cloud)
            or (self.bounds and item.get("bbox") and not _meet(self.bounds, item["bbox"]))
        )


@dataclass(frozen=True)
class Catalogue:
    """A `Supplier`."""

    address: str = field(repr=False)
    search: Search
    assets: tuple[str, ...] = ()
    """One with all the bands, or one for each band."""
    mask_asset: str | None = None

    @property
    def name(self) -> str:
        return _shown(self.address)

    def offers(self) -> list[Offer]:
        offers = []
        for address, item in self._items():
            try:
                if self.search.admits(item):
                    offers.append(self._offer(address, item))
            except (AttributeError, KeyError, TypeError, ValueError):
                log.warning("%s: an item is not valid STAC, and is passed over", _shown(address))
        offers = list({offer.file.name: offer for offer in offers}.values())  # Pages may overlap.
        return sorted(offers, key=lambda offer: (offer.file.acquired or "", offer.file.name))

    def _offer(self, address: str, item: Document) -> Offer:
        way = self.item(address, item)
        facts = [item["properties"].get(key) for key in ("updated", "version", "datetime")]
        for key in (asset.key for asset in way.assets):
            asset = item["assets"][key]
            facts += [
                _shown(asset["href"]),
                *map(asset.get, ("file:checksum", "file:size", "updated")),
            ]
        revision = hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:16]
        file = File(Path("item"), (0, 0), remote=way, acquired=_acquired(item))
        mask = item["assets"].get(self.mask_asset)
        return Offer(file, revision, mask and _resolve(address, mask["href"]))

    def item(self, address: str, item: Document) -> "Item":
        listed, name = item["assets"], "/".join(filter(None, (item.get("collection"), item["id"])))
        rasters = [k for k, a in listed.items() if k != self.mask_asset and _is_raster(a)]
        keys = list(self.assets) or next(([key] for key in USUAL_ASSETS if key in rasters), rasters)
        own = next((link["href"] for link in item.get("links", ()) if link["rel"] == "self"), "")
        way = Item(name, self, _resolve(address, own) if address == self.address else address)
        known = ", ".join(listed) or "none"
        if missing := [key for key in (*self.assets, self.mask_asset) if key and key not in listed]:
            return replace(way, fault=f"has no asset {missing[0]!r}; it has {known}")
        if len(keys) != 1 and not self.assets:
            return replace(way, fault=f"say which of its assets to read with `assets`: {known}")
        assets = (
            Asset.of(key, _resolve(address, listed[key]["href"]), listed[key]) for key in keys
        )
        return replace(way, assets=tuple(assets))

    def _items(self) -> Iterator[tuple[str, Document]]:
        root = _read(self.address)
        if any("item-search" in str(each) for each in root.get("conformsTo", ())):
            return ((self.address, item) for item in self._searched())
        return self._walk(root)

    def _searched(self) -> list[Document]:
        from pystac_client import Client

        search = self.search
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                found = Client.open(self.address, timeout=TIMEOUT).search(
                    collections=list(search.collections) or None,
                    bbox=search.bounds,
                    datetime=search.period,
                    max_items=MAX_DOCUMENTS + 1,
                )
                items = list(found.items_as_dicts())
        except Exception as error:  # The client lets through those of three libraries.
            cause = without_secrets(error)
            raise InputError(f"{self.name}: the search failed ({cause:.200})") from None
        self._require_few(len(items))
        return items

    def _walk(self, root: Document) -> Iterator[tuple[str, Document]]:
        """Unlike PySTAC's walk, this goes on past a link that is broken."""
        queue, seen, count = [(self.address, root)], {self.address}, 0
        while queue:
            address, document = queue.pop()
            items = (
                [document] if document.get("type") == "Feature" else document.get("features", ())
            )
            yield from ((address, item) for item in items)
            self._require_few(count := count + len(items))
            for link in document.get("links", ()):
                try:
                    # Some servers link to a next page for ever, and say that it is empty.
                    if link["rel"] in ("child", "item", "items") or (
                        link["rel"] == "next" and items
                    ):
                        target = _resolve(address, link["href"])
                        target = self.search.narrow(target) if link["rel"] == "items" else target
                        if target not in seen and "json" in link.get("type", "json"):
                            seen.add(target)
                            queue.append((target, _read(target)))
                except (InputError, KeyError, TypeError, ValueError) as error:
                    log.warning("%s: a link is passed over: %s", self.name, without_secrets(error))
                self._require_few(len(seen))

    def _require_few(self, count: int) -> None:
        if count > MAX_DOCUMENTS:
            raise InputError(f"{self.name}: has over {MAX_DOCUMENTS:,} items; narrow the search")


@dataclass(frozen=True)
class Item:
    """A `Remote`."""

    name: str
    catalogue: Catalogue
    address: str = field(repr=False)
    assets: tuple[Asset, ...] = ()
    fault: str | None = None

    def open(self, viewing: Viewing) -> Scene:
        if self.fault:
            raise InputError(f"{self.name}: {self.fault}")
        return open_assets(self.name, self.assets, viewing)

    def renewed(self) -> "Item":
        """As the catalogue has it now, since signed links expire."""
        if self.address != self.catalogue.address:
            with suppress(AttributeError, KeyError, TypeError, ValueError):
                return self.catalogue.item(self.address, _read(self.address))
        # It has no document of its own, and came in a page of others.
        ways = (offer.file.remote for offer in self.catalogue.offers())
        return next((w for w in ways if isinstance(w, Item) and w.name == self.name), self)


def _read(address: str) -> Document:
    name = _shown(address)
    try:
        content = fetch(address, name) if is_url(address) else Path(address).read_bytes()
        document = json.loads(content) if content else None
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"{name}: {getattr(error, 'strerror', None) or 'is not JSON'}") from None
    if not isinstance(document, dict):
        raise InputError(f"{name}: there is no STAC document there")
    return document


def _resolve(base: str, link: str) -> str:
    """A catalogue on the network can name nothing on this machine's disks."""
    if is_url(link):
        return link
    return urljoin(base, link) if is_url(base) else str((Path(base).parent / link).resolve())


def _shown(address: str) -> str:
    return redact(address, names_a_file=True) if is_url(address) else address


def _acquired(item: Document) -> str | None:
    properties = item["properties"]
    return parse_time(properties.get("datetime") or properties.get("start_datetime") or "")


def _is_raster(asset: Document) -> bool:
    kind = asset.get("type", "")
    return bool("tiff" in kind or "jp2" in kind or driver_for(asset["href"]))


def _meet(first: tuple[float, ...], second: list[float]) -> bool:
    """Whether two boxes share ground. One whose west is the greater crosses the date line."""
    half = len(second) // 2  # It may have heights too.
    west, south, east, north = *second[:2], *second[half : half + 2]
    if south > first[3] or north < first[1]:
        return False

    def holds(start: float, stop: float, longitude: float) -> bool:
        return start <= longitude <= stop if start <= stop else not stop < longitude < start

    return holds(first[0], first[2], west) or holds(west, east, first[0])

"""After the lanes: the results of a scene's tiles become one, with each object in it once."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from math import prod

import numpy as np

from foveate.operators.cortex.blobs import suppress
from foveate.operators.detections import Detections, centres
from foveate.operators.frame import Attention, Place, Result
from foveate.operators.saving import from_state, to_state
from foveate.stream.protocols import State

LARGEST_HELD = 4096**2
"""Pixels in a scene off the map that is still given whole, best object first."""
LOST_TILE = "a tile could not be read or processed"


@dataclass
class _Progress:
    """How far the open scene has got."""

    given: int = 0
    """Objects passed on, which are those centred above `line`."""
    line: float = -np.inf
    failure: str | None = None


class Seams:
    """An `Operator`. A whole frame is a scene of one tile.

    With `reach`, the furthest in pixels that a box lies from the tile that found it, maps and large
    scenes are passed on in pieces as their rows settle. Objects then come from top to bottom,
    whatever the tiles, and only the last rows are held.
    """

    def __init__(self, reach: float | None = None) -> None:
        self._reach = reach
        self._saved: list[State]
        self.restore(None)

    def process(self, result: Result) -> Iterator[Result]:
        place = result.place
        if self._tiles and not _same_scene(self._tiles[-1].place, place):
            yield from self.finish()
        before = self._tiles[-1].place if self._tiles else None
        if before is not None and result.failure:  # Its reader could not open the scene.
            place = replace(before, core=place.core)
            result = replace(result, place=place)
        lost = None if _follows(before, place) else LOST_TILE
        self._scene.failure = self._scene.failure or result.failure or lost
        if not self._in_pieces(place):
            self._tiles.append(result)
            if place.ends_scene:
                yield from self.finish()
            return
        found = result.detections[:0]
        if before is not None and place.core[1] > before.core[1]:
            found = self._settle(place.core[1])
        self._tiles.append(replace(result, attention=None))
        piece = Result(place, found, result.model, 0, result.attention, before is None, False)
        if place.ends_scene:
            yield self._close(piece)
        else:
            yield self._give(replace(piece, failure=self._scene.failure))

    def finish(self) -> Iterator[Result]:
        if self._tiles:
            last = self._tiles[-1]
            yield self._close(Result(last.place, last.detections[:0], last.model, opens=False))

    def save(self) -> State:
        self._saved += map(to_state, self._tiles[len(self._saved) :])
        return [asdict(self._scene), *self._saved] if self._saved else None

    def restore(self, state: State) -> None:
        scene, *self._saved = state or [{}]
        self._scene = _Progress(**scene)
        self._tiles = list(map(from_state, self._saved))

    def _in_pieces(self, place: Place) -> bool:
        large = place.time is None and prod(place.scene_size) > LARGEST_HELD
        return self._reach is not None and bool(large or place.georeference or place.issue)

    def _settle(self, row: float) -> Detections:
        """The objects that no tile from `row` down can change or come before."""
        reach, scene = self._reach or 0, self._scene
        held = Detections.join([tile.detections for tile in self._tiles])
        found = suppress(held)
        x, y = centres(found.boxes).T
        line = max(scene.line, row - 2 * reach)
        order = np.lexsort((x, y))
        settled = found[order[((y >= scene.line) & (y < line))[order]]]
        # What has been passed on, or beaten, can still beat what has not.
        rivals = held[held.boxes[:, 3] > line - reach]
        summary = replace(self._tiles[-1], detections=rivals, observed=_union(self._tiles))
        self._tiles, self._saved, scene.line = [summary], [], line
        return settled

    def _give(self, piece: Result) -> Result:
        earlier = self._scene.given
        self._scene.given += len(piece.detections)
        return _in_file_pixels(replace(piece, earlier=earlier))

    def _close(self, piece: Result) -> Result:
        failure = self._scene.failure or (None if piece.place.ends_scene else LOST_TILE)
        if self._in_pieces(piece.place):
            found = Detections.join([piece.detections, self._settle(np.inf)])
            seen = self._tiles[0].observed
            last = self._give(replace(piece, detections=found, closes=True, observed=seen))
        else:
            last = merge(self._tiles)
        self.restore(None)
        return replace(last, failure=failure)


def merge(tiles: list[Result]) -> Result:
    """One result for all the tiles of a scene."""
    place, maps = tiles[0].place, [tile.attention for tile in tiles if tile.attention]
    whole = Result(
        place,
        suppress(Detections.join([tile.detections for tile in tiles])),
        tiles[0].model,
        sum(tile.unverified for tile in tiles),
        _mosaic(maps, place) if maps else None,
        observed=_union(tiles),
    )
    return _in_file_pixels(whole)


def _same_scene(before: Place, place: Place) -> bool:
    same = (before.source, before.issue, before.frame) == (place.source, place.issue, place.frame)
    return same and place.core[1::-1] > before.core[1::-1]


def _follows(before: Place | None, place: Place) -> bool:
    if before is None:
        return place.core[:2] == (0, 0)
    _, top, right, bottom = before.core
    return place.core[:2] == ((0, bottom) if right == before.scene_size[0] else (right, top))


def _union(tiles: list[Result]) -> bytes | None:
    outlines = [tile.observed for tile in tiles if tile.observed is not None]
    if not outlines:
        return None
    import shapely

    whole = shapely.union_all(shapely.buffer(shapely.from_wkb(outlines), 0))
    return shapely.normalize(shapely.simplify(shapely.normalize(whole), 0)).wkb


def _in_file_pixels(result: Result) -> Result:
    place, found, attention, seen = (
        result.place,
        result.detections,
        result.attention,
        result.observed,
    )
    across, down = place.scale
    size = (round(place.scene_size[0] * across), round(place.scene_size[1] * down))
    whole = replace(place, scene_size=size, origin=(0, 0), core=(0, 0, *size), scale=(1.0, 1.0))
    if place.scale != whole.scale:
        import shapely

        found = replace(found, boxes=found.boxes * (place.scale * 2))
        if attention is not None:
            attention = replace(attention, cell=attention.cell * across, aspect=down / across)
        if seen is not None:
            seen = shapely.transform(shapely.from_wkb(seen), lambda xy: xy * place.scale).wkb
    return replace(result, place=whole, detections=found, attention=attention, observed=seen)


def _mosaic(maps: list[Attention], place: Place) -> Attention:
    cell = maps[0].cell
    heat = np.zeros(np.ceil(np.divide(place.scene_size, cell)).astype(int)[::-1], np.uint8)
    for part in maps:
        (x, y), (height, width) = part.origin, part.heat.shape
        heat[y : y + height, x : x + width] = part.heat
    return Attention(heat, cell)

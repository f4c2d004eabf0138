import json

import numpy as np
import pytest

from foveate.operators.cortex.seams import LOST_TILE, Seams, merge
from foveate.operators.detections import Detections, boxes_around, centres
from foveate.operators.frame import Georeference, Place, Result, Tiling
from foveate.operators.sources.tiles import cut

SIZE, REACH = (300, 3000), 30
ON_THE_MAP = Georeference((1.0, 0.0, 5.0, 0.0, -1.0, 9.0), "EPSG:32617")


def tiles(core, seed=0):
    """Crowded boxes, each of which has strayed from the tile that found it."""
    random = np.random.default_rng(seed)
    spots = random.uniform(0, SIZE, (4000, 2))
    boxes = boxes_around(
        spots + random.uniform(-10, 10, (4000, 2)), random.uniform(25, 40, (4000, 2))
    )
    found = Detections(boxes, random.random(4000), np.zeros(4000, np.int64), ("a",))
    for window, own in cut(SIZE, Tiling(core, 0, 1)):
        mine = ((spots >= own[:2]) & (spots < own[2:])).all(axis=1)
        yield Result(Place("a", SIZE, own, window[:2], georeference=ON_THE_MAP), found[mine], "m")


@pytest.mark.parametrize(("core", "seed"), [(40, 0), (111, 1), (256, 2), (4000, 3)])
def test_pieces_add_up_to_the_whole_scene_from_a_small_state(core, seed):
    state, pieces, largest = None, [], 0
    for tile in tiles(core, seed):
        (seams := Seams(REACH)).restore(json.loads(state or "null"))
        pieces += seams.process(tile)
        largest = max(largest, len(state := json.dumps(seams.save())))
    whole = merge(list(tiles(4000, seed))).detections
    expected = whole.boxes[np.lexsort(centres(whole.boxes).T)]
    assert np.array_equal(np.vstack([piece.detections.boxes for piece in pieces]), expected)
    assert [piece.opens for piece in pieces] == [piece.closes for piece in reversed(pieces)]
    assert pieces[-1].earlier + len(pieces[-1].detections) == len(whole) < 3500
    assert pieces[-1].failure is None
    assert largest < 50_000


@pytest.mark.parametrize("lost", [0, 5, -1])
def test_a_scene_that_lost_a_tile_closes_as_incomplete(lost):
    seams, first = Seams(REACH), list(tiles(256))
    del first[lost]
    pieces = [piece for tile in (*first, *tiles(256)) for piece in seams.process(tile)]
    assert [piece.failure for piece in pieces if piece.closes] == [LOST_TILE, None]

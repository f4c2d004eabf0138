"""python -m benchmarks.papers [NAME ...]"""

import sys

from benchmarks.common import begin
from benchmarks.papers import categories, cells, maps, torch_peer, uiuc

PARTS = {
    part.__name__: part
    for part in (
        *(cells.wins, categories.scaling, maps.vehicles, categories.prototypes, maps.attention),
        *(uiuc.tiling, uiuc.cars, categories.caltech, torch_peer.features),
    )
}

begin()
for name in sys.argv[1:] or PARTS:
    PARTS[name]()

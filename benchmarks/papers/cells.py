"""PANN's figures 2 and 3: how often each V1 cell wins, imprinted and after Hebbian learning."""

import cv2
import numpy as np

from benchmarks.common import DATA, plot, print_table
from foveate.operators.kernels.retina import equalise
from foveate.operators.learning.classic.areas import HEBBIAN_BATCH, HEBBIAN_RATE, unit_patches
from foveate.operators.learning.prototypes import hebbian_update

PATCHES, AT_ONCE, CELLS, SIZE = 18_000_000, 600_000, 128, 5


def wins() -> None:
    rng = np.random.default_rng(0)
    paths = rng.permutation(sorted((DATA / "categories").glob("*/*.jpg")))[:600]
    maps = [
        equalise(cv2.imread(p, cv2.IMREAD_GRAYSCALE)[None, None])[0, ..., :1].copy() for p in paths
    ]
    imprinted = learned = unit_patches(maps, SIZE, 6000, rng)[:CELLS]
    counts, seen = np.zeros((2, CELLS), int), 0
    while seen < PATCHES:
        patches = unit_patches(maps, SIZE, AT_ONCE, rng)[: PATCHES - seen]
        for batch in np.array_split(patches, -(-len(patches) // HEBBIAN_BATCH)):
            winners = [(batch @ cells.T).argmax(axis=1) for cells in (imprinted, learned)]
            counts += [np.bincount(each, minlength=CELLS) for each in winners]
            learned = hebbian_update(learned, batch, HEBBIAN_RATE, winners[1])
        seen += len(patches)
    names = ["imprinted", "Hebbian"]
    with plot("wins", 3) as (curve, *pictures):
        for name, won, cells, axes in zip(
            names, counts, (imprinted, learned), pictures, strict=True
        ):
            order = np.argsort(-won)
            curve.plot(won[order], label=name)
            tiles = np.pad(
                cells[order].reshape(8, 16, SIZE, SIZE), [(0, 0), (0, 0), (0, 1), (0, 1)]
            )
            axes.imshow(np.block([list(row) for row in tiles]), cmap="grey")
            axes.set(title=name, xticks=[], yticks=[])
        curve.set(xlabel="cell", ylabel="wins")
        curve.legend()
    print_table(
        ["cells", "with over a tenth of an even share", "most wins / fewest", "deviation / mean"],
        (
            [
                name,
                (won > won.mean() / 10).sum(),
                won.max() / max(won.min(), 1),
                won.std() / won.mean(),
            ]
            for name, won in zip(names, counts, strict=True)
        ),
    )

"""The quick refit: make a model agree with corrections, and change it as little as possible.

The first pass's readout is moved just far enough to attend to what was missed. Each crop that the
second pass then has wrong is imprinted as a cell that outvotes it. The kept examples hold all else
where it was.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from foveate.operators.cortex.detector import LEAST_EVIDENCE, Detector
from foveate.operators.cortex.glances import scrutinise, weigh
from foveate.operators.cortex.heat import BOX_UNIT
from foveate.operators.cortex.imprints import Imprints
from foveate.operators.cortex.model import Model, SecondPass, run_layers
from foveate.operators.cortex.stages import attend
from foveate.operators.detections import Detections, Floats, centres, extents, iou, sizes
from foveate.operators.kernels.cells import BRIGHTEST
from foveate.operators.kernels.readout import BOX_VALUES
from foveate.operators.kernels.retina import equalise
from foveate.operators.learning.examples import Example
from foveate.operators.learning.framing import BAND_SIZES
from foveate.operators.learning.online.gate import Mark, examine
from foveate.operators.learning.rounding import round_each
from foveate.operators.picture import Bytes

ZOOMS = (1.0, 0.9, 1.1)
"""Each gives the first pass other boxes, as later frames will."""
SHAKEN, SHAKE = 12, 0.08
MARGIN = 0.65
"""How far, in evidence, a corrected crop must lie on the right side of the threshold."""
SAME_OBJECT, GOOD_BOX = 0.3, 0.6
BOX_SLACK = 0.05
MOST_CELLS = 768
WIDTH, NARROWINGS = 0.18, (1, 0.7, 0.4)
RAISED_MARGIN, RAISED_WIDTH, KEPT_SLACK = 0.25, 0.15, 0.1
"""Raising evidence is the risky way, since there is so much more background than was kept."""
KEPT_WEIGHT, STIFFNESS = 0.3, 0.003
SHIFTS, CELLS_ACROSS = 16, 9
KEPT_PIXELS, KEPT_CELLS = 3e6, 1500


class Bounds(NamedTuple):
    """For each row of `inputs`: the least and the most by which each output should change."""

    inputs: NDArray[Any]
    low: Floats
    high: Floats

    @property
    def unmet(self) -> NDArray[np.bool_]:
        return np.asarray(((self.low > 0) | (self.high < 0)).any(axis=1))


def _joined(parts: list[Bounds]) -> Bounds:
    return Bounds(*map(np.concatenate, zip(*parts, strict=True)))


@dataclass(frozen=True)
class Imprinter:
    """Corrects one model. Making it takes a look at the kept examples, which each use is spared."""

    trunk: Model
    kept_cells: Bounds | None = None
    kept_crops: Bounds | None = None
    """None for the papers' passes, which learn from corrections only in the deeper study."""
    _known: dict[tuple[str, int], tuple[Example, list[Bounds]]] = field(default_factory=dict)

    @classmethod
    def of(cls, trunk: Model, examples: list[Example]) -> "Imprinter":
        if not isinstance(trunk.second, SecondPass):
            return cls(trunk)
        free = [each for each in examples if each.held_from > 0]
        pixels = np.cumsum([np.prod(each.picture.size) / trunk.step**2 for each in free])
        free = free[: np.searchsorted(pixels, KEPT_PIXELS) + 1]
        _, low, high = crops = _joined([_crop_bounds(trunk, e, z) for e in free for z in ZOOMS])
        as_they_are = crops._replace(low=low.clip(-KEPT_SLACK, 0), high=high.clip(0, KEPT_SLACK))
        return cls(trunk, _steady_cells(trunk, free), as_they_are)

    def candidates(self, corrections: list[Example]) -> Iterator[Model]:
        """Corrected models: first one that carries the corrections far, then ever more narrow."""
        if not corrections or self.kept_crops is None or self.kept_cells is None:
            yield self.trunk
            return
        model = self._attending_to(corrections, self.kept_cells)

        def crops_of(example: Example) -> list[Bounds]:
            return [_crop_bounds(model, example, zoom, SHAKEN) for zoom in ZOOMS]

        crops = _joined(self._of_each(corrections, crops_of))
        wrong = np.flatnonzero(crops.unmet)
        if not len(wrong):
            yield model
            return
        looks: Bytes = np.concatenate([self.kept_crops.inputs, crops.inputs])
        usual = np.rint(looks.mean(axis=0)).astype(np.uint8)
        wrong = wrong[:: -(-len(wrong) // MOST_CELLS)]
        raises = (crops.low[wrong, :-BOX_VALUES] > 0).any(axis=1)
        for narrowing in NARROWINGS:
            widths = np.where(raises, RAISED_WIDTH, WIDTH) * narrowing
            cells = Imprints(usual, crops.inputs[wrong], np.empty(0), widths)
            changes = _least_change(cells.responses(looks), self.kept_crops, crops)
            yield replace(model, imprints=replace(cells, changes=changes))

    def __call__(
        self, corrections: list[Example], examples: list[Example], bar: Mark
    ) -> tuple[Model, Mark]:
        """The first of the candidates that does no worse than `bar`, or else the last."""
        for model in self.candidates(corrections):
            if not (mark := examine(model, examples)).shortfall(bar):
                break
        return model, mark

    def _of_each(
        self, corrections: list[Example], find: Callable[[Example], list[Bounds]]
    ) -> list[Bounds]:
        """Found once for each, so that the hundredth correction takes hold as soon as the first."""
        for each in corrections:
            if (find.__name__, id(each)) not in self._known:
                self._known[find.__name__, id(each)] = each, find(each)
        return [part for each in corrections for part in self._known[find.__name__, id(each)][1]]

    def _attending_to(self, corrections: list[Example], kept: Bounds) -> Model:
        model = self.trunk

        def cells_of(example: Example) -> list[Bounds]:
            return [_attention_bounds(model, example, n) for n in _overlooked(model, example)]

        if not (wanted := self._of_each(corrections, cells_of)):
            return model
        missed = _joined(wanted)
        cells = np.concatenate([kept.inputs, missed.inputs]) / BRIGHTEST
        change = _least_change(np.column_stack([cells, np.ones(len(cells))]), kept, missed)
        *below, readout = model.tuned_first.layers
        prototypes, gain = round_each(
            readout.prototypes[0, 0] * readout.gain + change[:-1] / BRIGHTEST
        )
        gain, bias = np.array([gain, readout.bias + change[-1]], "f4")
        readout = replace(readout, prototypes=prototypes[None, None], gain=gain, bias=bias)
        return replace(model, first=replace(model.tuned_first, layers=(*below, readout)))


def _least_change(design: Floats, kept: Bounds, corrected: Bounds) -> Floats:
    """The small weights for which `design`, the kept rows and then the corrected, is in bounds."""
    _, low, high = _joined([kept, corrected])
    say = np.r_[np.full(len(kept.low), KEPT_WEIGHT), np.ones(len(corrected.low))][:, None]
    shape = design.shape[1], low.shape[1]

    def cost(flat: Floats) -> tuple[float, Floats]:
        weights = flat.reshape(shape)
        outputs = design @ weights
        excess = outputs - outputs.clip(low, high)
        total = (say * excess**2).sum() + STIFFNESS * (weights**2).sum()
        return total / 2, (design.T @ (say * excess) + STIFFNESS * weights).ravel()

    fit = minimize(
        cost, np.zeros(shape).ravel(), jac=True, method="L-BFGS-B", options={"maxiter": 100}
    )
    weights: Floats = fit.x.reshape(shape)
    return weights


def _crop_bounds(model: Model, example: Example, zoom: float, shaken: int = 0) -> Bounds:
    """What the labels ask of each crop that is attended to, and of `shaken` more if it is wrong."""
    found = attend(example.frame, Detector(replace(model, step=model.step / zoom), 0)).candidates
    middles = centres(found.boxes)
    found = found[example.teaches(middles)]
    bounds = _asked_of(found, model, example)
    if not shaken or not (wrong := bounds.unmet).any():
        return bounds
    found, rng = found[np.flatnonzero(wrong).repeat(shaken)], np.random.default_rng(0)
    shakes = rng.uniform(0, SHAKE, (len(found), 1))
    shifts = rng.normal(0, shakes, found.boxes.shape) * np.tile(extents(found.boxes), 2)
    return _joined([bounds, _asked_of(replace(found, boxes=found.boxes + shifts), model, example)])


def _asked_of(found: Detections, model: Model, example: Example) -> Bounds:
    labels, count = example.labels, len(model.names)
    seen = scrutinise(example.pyramid, found, model)
    boxes, evidence = weigh(found, seen, model)
    line = model.second.calibration.evidence_for(model.threshold)
    low = np.full((len(found), count + BOX_VALUES), -np.inf)
    high = np.column_stack([line - MARGIN - evidence, -low[:, count:]])
    overlaps = iou(boxes[:, None], labels.boxes)
    # The second pass's box of an object that it does not know may be anywhere.
    either = np.maximum(overlaps, iou(found.boxes[:, None], labels.boxes))
    for row in np.flatnonzero(either.max(axis=1, initial=0) >= SAME_OBJECT):
        nearest = either[row].argmax()
        kind = labels.classes[nearest]
        low[row, kind], high[row, kind] = line + RAISED_MARGIN - evidence[row, kind], np.inf
        edges = (labels.boxes[nearest] - boxes[row]) / np.tile(extents(boxes[row]), 2)
        edges *= overlaps[row, nearest] < GOOD_BOX and labels.within is None
        low[row, count:], high[row, count:] = edges - BOX_SLACK, edges + BOX_SLACK
    return Bounds(seen.looks, low, high)


def _overlooked(model: Model, example: Example) -> list[int]:
    """The labelled objects that the first pass can fail to attend to."""
    boxes, missed = example.labels.boxes, set[int]()
    for zoom in ZOOMS if len(boxes) else ():
        found = attend(example.frame, Detector(replace(model, step=model.step / zoom), 0))
        best = iou(boxes[:, None], found.candidates.boxes).max(axis=1, initial=0)
        missed.update(np.flatnonzero((best < SAME_OBJECT + 0.1) & ~example.is_held(centres(boxes))))
    return sorted(missed)


def _top_cells(
    model: Model, example: Example, corners: Floats, step: float, side: int
) -> tuple[Bytes, Floats]:
    """What the readout takes and gives in views of an example, a row for each of its cells."""
    planes = example.pyramid.cut(corners, np.full_like(corners, step), (side, side), model.planes)
    top = run_layers(model.tuned_first.layers[:-1], equalise(planes))
    return top, run_layers(model.tuned_first.layers[-1:], top)


def _attention_bounds(model: Model, example: Example, index: int) -> Bounds:
    """Heat and the right box at the point nearest an object's centre, wherever the grid falls."""
    box, kind = example.labels.boxes[index], example.labels.classes[index : index + 1]
    octave = np.ceil(np.log2(sizes(box) / model.step / np.mean(BAND_SIZES)))
    step = model.step * 2 ** float(np.clip(octave, 0, model.bands - 1))
    cell, subcells, middle = model.tuned_first.cell, model.tuned_first.subcells, CELLS_ACROSS // 2
    within = np.random.default_rng(0).random((SHIFTS, 2))
    corners = centres(box) - (middle + within) * cell * step
    top, readout = (
        each[:, middle, middle]
        for each in _top_cells(model, example, corners, step, CELLS_ACROSS * cell)
    )
    now = readout.reshape(SHIFTS, subcells, subcells, -1)
    low, high = np.full(now.shape, -np.inf), np.full(now.shape, np.inf)
    x, y = (within * subcells).astype(int).T
    point = np.arange(SHIFTS), y, x
    heat = LEAST_EVIDENCE + MARGIN - model.size_prior(box[None], kind)
    low[*point, kind] = heat - now[*point, kind]
    offsets = (within * subcells % 1 - 0.5) * cell / subcells / BOX_UNIT
    shape = np.column_stack([offsets, np.tile(np.log(extents(box) / step / BOX_UNIT), (SHIFTS, 1))])
    change = shape - now[*point, -BOX_VALUES:]
    low[*point, -BOX_VALUES:], high[*point, -BOX_VALUES:] = change - 0.15, change + 0.15
    return Bounds(top, low.reshape(SHIFTS, -1), high.reshape(SHIFTS, -1))


def _steady_cells(model: Model, examples: list[Example]) -> Bounds:
    """The warmest cells of the examples: those attended to stay so, and the rest stay cold."""
    tops, readouts = [], []
    for example in examples:
        side = min(round(max(example.picture.size) / model.step), 1024) + model.tuned_first.cell
        top, readout = _top_cells(model, example, np.zeros((1, 2)), model.step, side)
        tops.append(top.reshape(-1, top.shape[-1]))
        readouts.append(readout.reshape(len(tops[-1]), model.tuned_first.subcells**2, -1))
    every = np.concatenate(readouts)
    rows = np.argsort(-every[..., :-BOX_VALUES].max(axis=(1, 2)))[:KEPT_CELLS]
    heat = every[rows, :, :-BOX_VALUES]
    warm = heat > LEAST_EVIDENCE
    box = np.where(warm.any(axis=2, keepdims=True), BOX_SLACK, np.inf).repeat(BOX_VALUES, axis=2)
    low = np.dstack([np.where(warm, -BOX_SLACK, -np.inf), -box])
    high = np.dstack([np.maximum(LEAST_EVIDENCE - heat, RAISED_MARGIN), box])
    return Bounds(
        np.concatenate(tops)[rows], *(each.reshape(len(rows), -1) for each in (low, high))
    )

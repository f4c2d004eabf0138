"""The innermost loop of the match kernel, as LLVM IR: dot product, response and pooling, fused.

A tile is two rows of patches by `isa.columns`, matched against one bank of cells. Its running
totals never leave the registers. Activations are channel-last, so a patch row is contiguous, and
four channels at a time are broadcast against the bank's weights.
"""

from dataclasses import astuple, dataclass
from itertools import product
from typing import Any, Self

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from foveate.operators.kernels.cells import BRIGHTEST, CHANNEL_GROUP
from foveate.operators.kernels.isa import BY_NAME, float_dot
from foveate.operators.kernels.vectors import ADDRESS, BYTE, INT, call, load, splat, store

ROWS = 2
VECTORS = 2
"""Registers of weights in a bank of cells."""


@dataclass(frozen=True)
class Shape:
    """All that is fixed when a tile is compiled."""

    isa: str
    response: str
    size: int
    """0 if it is given at run time."""
    stride: int
    pixel_bytes: int
    pool: int
    input_bytes: int
    output_bytes: int
    run: int
    """Channel groups between widenings."""

    def __str__(self) -> str:
        return "_".join(map(str, astuple(self)))

    @classmethod
    def parse(cls, text: str) -> Self:
        isa, response, *numbers = text.split("_")
        return cls(isa, response, *map(int, numbers))


class _TileBuilder:
    """Emits one tile. Addresses and pitches are in bytes."""

    def __init__(self, builder: ir.IRBuilder, shape: Shape) -> None:
        self.builder, self.shape, self.isa = builder, shape, BY_NAME[shape.isa]
        self.ints = ir.VectorType(INT, self.isa.lanes)
        self.floats = ir.VectorType(ir.FloatType(), self.isa.lanes)
        self.precise = shape.input_bytes == 4
        self.sums = self.floats if self.precise else self.ints
        self.dot = float_dot if self.precise else self.isa.dot
        self.widen = None if self.precise else self.isa.widen
        self.vector_bytes = 4 * self.isa.lanes
        self.patches = list(product(range(ROWS), range(self.isa.columns)))

    def emit(self, *arguments: ir.Value) -> None:
        pixels, pitch, weights, constants, norms, norm_pitch, out, out_pitch, out_step, size = (
            arguments
        )
        pool = self.shape.pool
        offsets, gains, biases = (
            [self.vector(constants, row * VECTORS + v, kind) for v in range(VECTORS)]
            for row, kind in enumerate((self.sums, self.floats, self.floats))
        )
        size = ADDRESS(self.shape.size) if self.shape.size else size
        totals = self.accumulate(pixels, pitch, weights, offsets, size)
        for row, column, v in product(
            range(ROWS // pool), range(self.isa.columns // pool), range(VECTORS)
        ):
            window = product(*(range(at * pool, (at + 1) * pool) for at in (row, column)))
            strongest, *others = (
                self.respond(totals[y, x, v], self.at(norms, (y, norm_pitch), (x, 4)))
                for y, x in window
            )
            for other in others:
                strongest = self.larger(strongest, other)
            value = self.builder.fadd(self.builder.fmul(strongest, gains[v]), biases[v])
            along = v * self.isa.lanes, self.shape.output_bytes
            self.store(value, self.at(out, (row, out_pitch), (column, out_step), along))

    def accumulate(
        self,
        pixels: ir.Value,
        pitch: ir.Value,
        weights: ir.Value,
        offsets: list[ir.Value],
        size: ir.Value,
    ) -> dict[tuple[int, int, int], ir.Value]:
        builder, shape = self.builder, self.shape
        groups = builder.mul(size, ADDRESS(shape.pixel_bytes // CHANNEL_GROUP))
        totals = {
            (y, x, v): cgutils.alloca_once_value(builder, offset)
            for (y, x), (v, offset) in product(self.patches, enumerate(offsets))
        }
        with (
            cgutils.for_range(builder, size) as row,
            cgutils.for_range(builder, builder.udiv(groups, ADDRESS(shape.run))) as run,
        ):
            group = builder.mul(run.index, ADDRESS(shape.run))
            word = builder.add(builder.mul(row.index, groups), group)
            bank = self.at(weights, (word, VECTORS * self.vector_bytes))
            corner = self.at(pixels, (row.index, pitch), (group, CHANNEL_GROUP))
            sums = {
                key: self.ints(None) if self.widen else builder.load(totals[key]) for key in totals
            }
            for step in range(shape.run):
                cells = [self.vector(bank, step * VECTORS + v, self.sums) for v in range(VECTORS)]
                for y, x in self.patches:
                    moves = (y * shape.stride, pitch), (x * shape.stride, shape.pixel_bytes)
                    four = self.broadcast(self.at(corner, *moves, (step, CHANNEL_GROUP)), self.sums)
                    for v, cell in enumerate(cells):
                        sums[y, x, v] = self.dot(builder, sums[y, x, v], four, cell)
            for key, total in totals.items():
                if self.widen:
                    sums[key] = builder.add(builder.load(total), self.widen(builder, sums[key]))
                builder.store(sums[key], total)
        return {key: builder.load(total) for key, total in totals.items()}

    def respond(self, total: ir.Value, norm_address: ir.Value) -> ir.Value:
        builder, response = self.builder, self.shape.response
        value = total if self.precise else builder.sitofp(total, self.floats)
        if response == "linear":
            return value
        norm = self.broadcast(norm_address, self.floats)
        if response == "distance":
            return builder.fsub(builder.fadd(value, value), norm)
        if response == "absolute":
            value = call(builder, f"llvm.fabs.v{self.isa.lanes}f32", self.floats, value)
        return builder.fmul(value, norm)

    def store(self, value: ir.Value, address: ir.Value) -> None:
        builder, lanes = self.builder, self.isa.lanes
        if self.shape.output_bytes == 1:
            value = self.larger(value, self.floats([0.0] * lanes))
            ceiling = self.floats([float(BRIGHTEST)] * lanes)
            value = builder.select(builder.fcmp_ordered("<", value, ceiling), value, ceiling)
            value = builder.trunc(builder.fptosi(value, self.ints), ir.VectorType(BYTE, lanes))
        store(builder, value, address)

    def larger(self, first: ir.Value, second: ir.Value) -> ir.Value:
        return self.builder.select(self.builder.fcmp_ordered(">", first, second), first, second)

    def at(self, address: ir.Value, *steps: tuple[Any, Any]) -> ir.Value:
        """`address` moved by each (count, bytes)."""
        for step in steps:
            factors = (ADDRESS(factor) if isinstance(factor, int) else factor for factor in step)
            address = self.builder.add(address, self.builder.mul(*factors))
        return address

    def vector(self, address: ir.Value, index: int, kind: ir.Type) -> ir.Value:
        return load(self.builder, self.at(address, (index, self.vector_bytes)), kind)

    def broadcast(self, address: ir.Value, kind: ir.Type) -> ir.Value:
        return splat(self.builder, load(self.builder, address, kind.element), kind.count)


def _match_tile(_typing: Any, shape: Any, addresses: Any) -> Any:
    """`match_tile(shape, addresses)`: a constant `str(Shape)`, and the arguments of `emit`."""

    def generate(_context: Any, builder: ir.IRBuilder, _signature: Any, arguments: Any) -> None:
        tile = _TileBuilder(builder, Shape.parse(shape.literal_value))
        tile.emit(*cgutils.unpack_tuple(builder, arguments[1]))

    return types.void(shape, types.UniTuple(types.int64, len(addresses))), generate


match_tile: Any = intrinsic(prefer_literal=True)(_match_tile)

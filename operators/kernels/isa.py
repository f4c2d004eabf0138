"""The one part of the match kernel that differs between CPUs: the int8 dot product.

Each `dot` adds, to every 32-bit lane of `total`, the products of that lane's four unsigned
activations and four signed weights. Activations stay in 0..127, so 16-bit partial sums cannot
saturate and every path gives the same integers.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from llvmlite import ir
from numba.core import cgutils
from numba.core.registry import cpu_target

from foveate.stream.protocols import InputError

Dot = Callable[[ir.IRBuilder, ir.Value, ir.Value, ir.Value], ir.Value]


@dataclass(frozen=True)
class InstructionSet:
    name: str
    features: frozenset[str]
    lanes: int
    """32-bit lanes in a vector register."""
    columns: int
    """Patches side by side in a tile: as many as leave the running totals in registers."""
    dot: Dot


def call(builder: ir.IRBuilder, name: str, returns: ir.Type, *arguments: ir.Value) -> ir.Value:
    signature = ir.FunctionType(returns, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _as_lanes(builder: ir.IRBuilder, vector: ir.Value, bits: int) -> ir.Value:
    count = vector.type.count * vector.type.element.width // bits
    return builder.bitcast(vector, ir.VectorType(ir.IntType(bits), count))


def _vnni(builder: ir.IRBuilder, total: ir.Value, pixels: ir.Value, weights: ir.Value) -> ir.Value:
    name = f"llvm.x86.avx512.vpdpbusd.{32 * total.type.count}"
    operands = (_as_lanes(builder, vector, 8) for vector in (pixels, weights))
    return call(builder, name, total.type, total, *operands)


def _avx2(builder: ir.IRBuilder, total: ir.Value, pixels: ir.Value, weights: ir.Value) -> ir.Value:
    words = ir.VectorType(ir.IntType(16), 16)
    operands = (_as_lanes(builder, vector, 8) for vector in (pixels, weights))
    pairs = call(builder, "llvm.x86.avx2.pmadd.ub.sw", words, *operands)
    fours = call(builder, "llvm.x86.avx2.pmadd.wd", total.type, pairs, words([1] * 16))
    return builder.add(total, fours)


def _portable(
    builder: ir.IRBuilder, total: ir.Value, pixels: ir.Value, weights: ir.Value
) -> ir.Value:
    def halves(vector: ir.Value, bits: int) -> tuple[ir.Value, ir.Value]:
        """Sign-extend the halves of each lane in place, which needs no shuffle on any CPU."""
        lanes = _as_lanes(builder, vector, bits)
        half = lanes.type([bits // 2] * lanes.type.count)
        return builder.ashr(builder.shl(lanes, half), half), builder.ashr(lanes, half)

    pairs = builder.add(*map(builder.mul, halves(pixels, 16), halves(weights, 16)))
    return builder.add(total, builder.add(*halves(pairs, 32)))


def float_dot(
    builder: ir.IRBuilder, total: ir.Value, pixel: ir.Value, weights: ir.Value
) -> ir.Value:
    """For reference values, on any CPU. A lane then has one activation and one weight."""
    return call(builder, f"llvm.fmuladd.v{total.type.count}f32", total.type, pixel, weights, total)


FASTEST_FIRST = (
    InstructionSet("avx512-vnni", frozenset({"avx512vnni", "avx512bw"}), 16, 6, _vnni),
    InstructionSet("avx-vnni", frozenset({"avxvnni"}), 8, 2, _vnni),
    InstructionSet("avx2", frozenset({"avx2"}), 8, 2, _avx2),
    InstructionSet("portable", frozenset(), 4, 2, _portable),
)
BY_NAME = {isa.name: isa for isa in FASTEST_FIRST}


@cache
def available() -> tuple[InstructionSet, ...]:
    """The paths that the CPU which Numba compiles for can run, fastest first."""
    _, _, flags = cpu_target.target_context.codegen().magic_tuple()
    features = {flag[1:] for flag in flags.split(",") if flag.startswith("+")}
    return tuple(isa for isa in FASTEST_FIRST if isa.features <= features)


def selected() -> InstructionSet:
    """The path named by `FOVEATE_ISA`, or else the fastest."""
    runnable = {isa.name: isa for isa in available()}
    name = os.environ.get("FOVEATE_ISA", "").lower() or available()[0].name
    if name not in runnable:
        raise InputError(f"FOVEATE_ISA: this CPU runs {', '.join(runnable)}, not {name!r}")
    return runnable[name]

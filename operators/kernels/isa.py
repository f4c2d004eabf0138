"""The one part of the match kernel that differs between CPUs: the int8 dot product.

Each `dot` adds, to every 32-bit lane of `total`, the products of that lane's four unsigned
activations and four signed weights. Activations stay in 0..127, so 16-bit partial sums cannot
saturate and every path gives the same integers.
"""

import os
from collections.abc import Callable, Set
from dataclasses import dataclass
from functools import cache

import numpy as np
from llvmlite import ir
from numba.core.registry import cpu_target

from foveate.operators.kernels.vectors import INT, call, set_attribute
from foveate.stream.protocols import InputError

Dot = Callable[[ir.IRBuilder, ir.Value, ir.Value, ir.Value], ir.Value]


@dataclass(frozen=True)
class InstructionSet:
    name: str
    features: Set[str]
    lanes: int
    """32-bit lanes in a vector register."""
    columns: int
    """Patches side by side in a tile: as many as leave the running totals in registers."""
    dot: Dot
    widen: Callable[[ir.IRBuilder, ir.Value], ir.Value] | None = None
    """If `dot` adds in 16-bit lanes: what makes 32-bit sums of their pairs, after each run."""


def _as_lanes(builder: ir.IRBuilder, vector: ir.Value, bits: int) -> ir.Value:
    count = vector.type.count * vector.type.element.width // bits
    return builder.bitcast(vector, ir.VectorType(ir.IntType(bits), count))


def _four_way(name: str) -> Dot:
    def dot(builder: ir.IRBuilder, total: ir.Value, *factors: ir.Value) -> ir.Value:
        operands = (_as_lanes(builder, vector, 8) for vector in factors)
        return call(builder, name, total.type, total, *operands)

    return dot


def _arm(builder: ir.IRBuilder, total: ir.Value, *factors: ir.Value) -> ir.Value:
    """The instruction takes signed activations, which 7-bit ones also are."""
    set_attribute(builder, "target-features", f"+dotprod,{_flags()}".rstrip(","))
    return _four_way("llvm.aarch64.neon.sdot.v4i32.v16i8")(builder, total, *factors)


def _avx2(builder: ir.IRBuilder, total: ir.Value, *factors: ir.Value) -> ir.Value:
    total = _as_lanes(builder, total, 16)
    operands = (_as_lanes(builder, vector, 8) for vector in factors)
    return builder.add(total, call(builder, "llvm.x86.avx2.pmadd.ub.sw", total.type, *operands))


def _widen_avx2(builder: ir.IRBuilder, pairs: ir.Value) -> ir.Value:
    ones = pairs.type([1] * pairs.type.count)
    return call(builder, "llvm.x86.avx2.pmadd.wd", ir.VectorType(INT, 8), pairs, ones)


def _halves(builder: ir.IRBuilder, vector: ir.Value, bits: int) -> tuple[ir.Value, ir.Value]:
    """Sign-extend the halves of each lane in place, which needs no shuffle on any CPU."""
    lanes = _as_lanes(builder, vector, bits)
    half = lanes.type([bits // 2] * lanes.type.count)
    return builder.ashr(builder.shl(lanes, half), half), builder.ashr(lanes, half)


def _portable(builder: ir.IRBuilder, total: ir.Value, *factors: ir.Value) -> ir.Value:
    products = map(builder.mul, *(_halves(builder, vector, 16) for vector in factors))
    return builder.add(_as_lanes(builder, total, 16), builder.add(*products))


def _widen_portable(builder: ir.IRBuilder, pairs: ir.Value) -> ir.Value:
    return builder.add(*_halves(builder, pairs, 32))


def float_dot(
    builder: ir.IRBuilder, total: ir.Value, pixel: ir.Value, weights: ir.Value
) -> ir.Value:
    """For reference values, on any CPU. A lane then has one activation and one weight."""
    return call(builder, f"llvm.fmuladd.v{total.type.count}f32", total.type, pixel, weights, total)


_VNNI = "llvm.x86.avx512.vpdpbusd"
FASTEST_FIRST = (
    InstructionSet("avx512-vnni", {"avx512vnni", "avx512bw"}, 16, 6, _four_way(f"{_VNNI}.512")),
    InstructionSet("avx-vnni", {"avxvnni"}, 8, 2, _four_way(f"{_VNNI}.256")),
    InstructionSet("avx2", {"avx2"}, 8, 2, _avx2, _widen_avx2),
    InstructionSet("arm-dot", {"dotprod"}, 4, 6, _arm),
    InstructionSet("portable", set(), 4, 2, _portable, _widen_portable),
)
BY_NAME = {isa.name: isa for isa in FASTEST_FIRST}


@cache
def available() -> tuple[InstructionSet, ...]:
    """The paths that the CPU which Numba compiles for can run, fastest first."""
    features = {flag[1:] for flag in _flags().split(",") if flag.startswith("+")}
    # LLVM knows this of an Arm CPU by its name alone, so not of a new one. NumPy asks the system.
    if "ASIMDDP" in np.show_config("dicts")["SIMD Extensions"].get("found", ()):
        features.add("dotprod")
    return tuple(isa for isa in FASTEST_FIRST if isa.features <= features)


def _flags() -> str:
    return str(cpu_target.target_context.codegen().magic_tuple()[2])


def selected() -> InstructionSet:
    """The path named by `FOVEATE_ISA`, or else the fastest."""
    return _named(os.environ.get("FOVEATE_ISA", "").lower() or available()[0].name)


@cache
def _named(name: str) -> InstructionSet:
    runnable = {isa.name: isa for isa in available()}
    if name not in runnable:
        raise InputError(f"FOVEATE_ISA: this CPU runs {', '.join(runnable)}, not {name!r}")
    return runnable[name]

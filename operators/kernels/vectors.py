"""What the kernels need of LLVM that Numba has no word for. Addresses are integers."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from foveate.operators.kernels.jit import inlined

BYTE, SHORT, INT, ADDRESS = map(ir.IntType, (8, 16, 32, 64))


def load(builder: ir.IRBuilder, address: ir.Value, kind: ir.Type) -> ir.Value:
    return builder.load(builder.inttoptr(address, kind.as_pointer()), align=1)


def store(builder: ir.IRBuilder, value: ir.Value, address: ir.Value) -> None:
    builder.store(value, builder.inttoptr(address, value.type.as_pointer()), align=1)


def splat(builder: ir.IRBuilder, value: ir.Value, lanes: int) -> ir.Value:
    first = builder.insert_element(ir.VectorType(value.type, lanes)(None), value, INT(0))
    return builder.shuffle_vector(first, first, ir.VectorType(INT, lanes)(None))


def pair_sums(builder: ir.IRBuilder, vector: ir.Value) -> ir.Value:
    half = vector.type.count // 2
    lanes = (ir.VectorType(INT, half)(list(range(first, 2 * half, 2))) for first in (0, 1))
    return builder.add(*(builder.shuffle_vector(vector, vector, each) for each in lanes))


def pair_products(builder: ir.IRBuilder, first: ir.Value, second: ir.Value) -> ir.Value:
    """Of 16-bit lanes, added in pairs into 32-bit ones. LLVM knows this as one instruction."""
    wide = ir.VectorType(INT, first.type.count)
    return pair_sums(builder, builder.mul(builder.sext(first, wide), builder.sext(second, wide)))


def call(builder: ir.IRBuilder, name: str, returns: ir.Type, *arguments: ir.Value) -> ir.Value:
    signature = ir.FunctionType(returns, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def set_attribute(builder: ir.IRBuilder, name: str, value: str) -> None:
    """Of the function being built. llvmlite's own `add` knows none that has a value."""
    set.add(builder.function.attributes, f'"{name}"="{value}"')


@inlined
def address(array: Any, index: int) -> Any:
    return np.int64(array.ctypes.data) + index * array.strides[0]


def emitted(emit: Callable[..., None]) -> Any:
    """Make `emit(builder, *values)` a statement for kernels, which give it 64-bit integers."""

    def typed(_typing: Any, *values: Any) -> Any:
        def generate(_context: Any, builder: ir.IRBuilder, _signature: Any, given: Any) -> None:
            emit(builder, *cgutils.unpack_tuple(builder, given[0]))

        return types.void(types.StarArgTuple([types.int64] * len(values))), generate

    return intrinsic(typed)


@emitted
def copy_bytes(builder: ir.IRBuilder, source: ir.Value, target: ir.Value, count: ir.Value) -> None:
    target, source = (builder.inttoptr(each, BYTE.as_pointer()) for each in (target, source))
    cgutils.raw_memcpy(builder, target, source, count, 1)


@emitted
def prefer_wide_vectors(builder: ir.IRBuilder) -> None:
    """LLVM keeps loops to 256 bits on Intel CPUs, for the clock's sake. Tiles slow it anyway."""
    set_attribute(builder, "prefer-vector-width", "512")

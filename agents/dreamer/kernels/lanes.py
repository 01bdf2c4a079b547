"""A Numba type for 16 float32 numbers, with arithmetic that LLVM maps to the processor's vectors.

Numba's own loops vectorise neither `exp` nor rows as short as a layer's. Arrays are C-contiguous and
addressed as if flat. An int16 array holds bfloat16, which NumPy lacks. Nothing here checks bounds.
NaN passes through all arithmetic, so that a broken run is noticed.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 16

_INT32 = ir.IntType(32)
_FLOATS, _INTS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(_INT32, LANES)
_HALVES = ir.VectorType(ir.IntType(16), LANES)
_FUSE = ["contract"]


class _LanesType(types.Type):
    pass


_lanes = _LanesType("Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS)


def _floats(value: float) -> Any:
    return ir.Constant(_FLOATS, [value] * LANES)


def _ints(value: int) -> Any:
    return ir.Constant(_INTS, [value] * LANES)


def _call(builder: Any, name: str, result: Any, *arguments: Any, **options: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments, **options)


def _repeat(builder: Any, scalar: Any) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, LANES), None)
    return builder.shuffle_vector(builder.insert_element(empty, scalar, _INT32(0)), empty, _ints(0))


def _lanewise(emit: Callable[..., Any], result: Any = _lanes) -> Any:
    """An intrinsic of one or two arguments, of which plain numbers are repeated over the lanes."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vectors = [
            value if kind == _lanes else _repeat(builder, context.cast(builder, value, kind, types.float32))
            for kind, value in zip(signature.args, values, strict=True)
        ]
        return emit(builder, *vectors)

    if emit.__code__.co_argcount == 2:
        return intrinsic(lambda typing_context, a: (result(a), generate))
    return intrinsic(lambda typing_context, a, b: (result(a, b), generate))


def _define_operator(emit: Callable[..., Any], *operators: Any) -> None:
    operation = _lanewise(emit)
    for symbol in operators:
        overload(symbol)(lambda a, b: (lambda a, b: operation(a, b)) if _lanes in (a, b) else None)


_define_operator(lambda builder, a, b: builder.fadd(a, b, flags=_FUSE), operator.add, operator.iadd)
_define_operator(lambda builder, a, b: builder.fsub(a, b, flags=_FUSE), operator.sub)
_define_operator(lambda builder, a, b: builder.fmul(a, b, flags=_FUSE), operator.mul)
_define_operator(lambda builder, a, b: builder.fdiv(a, b), operator.truediv)


def _maximum(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), b, a)


def _exp(builder: Any, x: Any) -> Any:
    """2ⁿ times a Taylor series in what remains. Relative error under 2e-6; saturates at e^±80."""
    x = _maximum(builder, x, _floats(-80.0))
    x = builder.select(builder.fcmp_ordered(">", x, _floats(80.0)), _floats(80.0), x)
    # Adding 1.5·2²³ rounds to a whole number and leaves it in the low bits; 127 is the exponent's bias.
    rounder = _floats(1.5 * 2**23 + 127)
    shifted = builder.fadd(builder.fmul(x, _floats(1 / math.log(2)), flags=_FUSE), rounder, flags=_FUSE)
    whole = builder.fmul(builder.fsub(shifted, rounder), _floats(math.log(2)), flags=_FUSE)
    rest = builder.fsub(x, whole, flags=_FUSE)
    series = _floats(1 / math.factorial(6))
    for power in reversed(range(6)):
        term = _floats(1 / math.factorial(power))
        series = builder.fadd(builder.fmul(series, rest, flags=_FUSE), term, flags=_FUSE)
    scale = builder.bitcast(builder.shl(builder.bitcast(shifted, _INTS), _ints(23)), _FLOATS)
    return builder.fmul(series, scale, flags=_FUSE)


def _sigmoid(builder: Any, x: Any) -> Any:
    return builder.fdiv(_floats(1.0), builder.fadd(_exp(builder, builder.fneg(x)), _floats(1.0), flags=_FUSE))


def _at_least(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">=", a, b), _floats(1.0), _floats(0.0))


def _reverse(builder: Any, x: Any) -> Any:
    return builder.shuffle_vector(x, x, ir.Constant(_INTS, list(reversed(range(LANES)))))


def _total(builder: Any, x: Any) -> Any:
    zero = ir.FloatType()(-0.0)
    return _call(builder, f"llvm.vector.reduce.fadd.v{LANES}f32", zero.type, zero, x, fastmath=["reassoc"])


def _largest(builder: Any, x: Any) -> Any:
    return _call(builder, f"llvm.vector.reduce.fmax.v{LANES}f32", ir.FloatType(), x)


full = _lanewise(lambda builder, x: x)
maximum = _lanewise(_maximum)
exp = _lanewise(_exp)
sigmoid = _lanewise(_sigmoid)
at_least = _lanewise(_at_least)
"""1 where a ≥ b, and 0 elsewhere."""
reverse = _lanewise(_reverse)
total = _lanewise(_total, types.float32)
largest = _lanewise(_largest, types.float32)


def _locate(context: Any, builder: Any, signature: Any, values: Any) -> tuple[Any, Any, Any, str]:
    """For (array, start, count): the address, whether all lanes count, their mask, and LLVM's type suffix."""
    array = signature.args[0]
    if array.layout != "C" or array.dtype not in (types.float32, types.int16):
        raise TypeError(f"lanes need a contiguous float32 or bfloat16 array, not {array}.")
    stored, suffix = (_FLOATS, "f32") if array.dtype == types.float32 else (_HALVES, "i16")
    data = context.make_array(array)(context, builder, values[0]).data
    pointer = builder.bitcast(builder.gep(data, [values[1]]), stored.as_pointer())
    count = builder.trunc(values[2], _INT32)
    mask = builder.icmp_signed("<", ir.Constant(_INTS, list(range(LANES))), _repeat(builder, count))
    return pointer, builder.icmp_signed(">=", count, _INT32(LANES)), mask, f"v{LANES}{suffix}.p0"


@intrinsic
def load(typing_context: Any, array: Any, start: Any, count: Any) -> Any:
    """Up to `count` numbers from `start` on; the other lanes are 0."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer, is_whole, mask, suffix = _locate(context, builder, signature, values)
        stored = _FLOATS if array.dtype == types.float32 else _HALVES
        slot = cgutils.alloca_once(builder, stored)
        # Processors without masks emulate them lane by lane, so only the end of a row uses one.
        with builder.if_else(is_whole) as (whole, part):
            with whole:
                builder.store(builder.load(pointer, align=2, typ=stored), slot)
            with part:
                arguments = pointer, _INT32(2), mask, ir.Constant(stored, None)
                builder.store(_call(builder, f"llvm.masked.load.{suffix}", stored, *arguments), slot)
        value = builder.load(slot)
        if stored is _FLOATS:
            return value
        return builder.bitcast(builder.shl(builder.zext(value, _INTS), _ints(16)), _FLOATS)

    return _lanes(array, types.int64, types.int64), generate


@intrinsic
def store(typing_context: Any, array: Any, start: Any, count: Any, value: Any) -> Any:
    """Write up to `count` lanes from `start` on. bfloat16 rounds to the nearest, ties to even."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        pointer, is_whole, mask, suffix = _locate(context, builder, signature, values)
        vector = values[3]
        if array.dtype == types.int16:
            bits = builder.bitcast(vector, _INTS)
            half = builder.add(builder.and_(builder.lshr(bits, _ints(16)), _ints(1)), _ints(0x7FFF))
            vector = builder.trunc(builder.lshr(builder.add(bits, half), _ints(16)), _HALVES)
        with builder.if_else(is_whole) as (whole, part):
            with whole:
                builder.store(vector, pointer, align=2)
            with part:
                _call(builder, f"llvm.masked.store.{suffix}", ir.VoidType(), vector, pointer, _INT32(2), mask)

    return types.void(array, types.int64, types.int64, _lanes), generate

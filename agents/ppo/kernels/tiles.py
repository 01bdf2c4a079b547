"""Register tiles for small float32 matrix products, as Numba intrinsics.

At 64×64, BLAS spends more on calls and packing than on arithmetic, and its speed and rounding vary
with the build and the threads. Numba's own loops cannot keep a tile of sums in registers. So these
emit LLVM vectors of LANES floats, which LLVM maps to whatever the processor has.

Operands are addresses into flat arrays. Nothing here checks bounds; `mlp.py` and `cnn.py` own that.
"""

from typing import Any

import numba
from llvmlite import binding, ir
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 16
_HAS_AVX512 = "+avx512f" in (
    binding.get_host_cpu_features().flatten()
    if numba.config.CPU_FEATURES is None
    else numba.config.CPU_FEATURES
)
# Tile shapes that leave room in the registers: 32 of 16 floats with AVX-512, at most 128 floats without.
WIDE_ROWS, WIDE_VECTORS = (4, 4) if _HAS_AVX512 else (4, 1)
NARROW_ROWS = 8 if _HAS_AVX512 else 4
DOT_SIDE = 4 if _HAS_AVX512 else 2
INDEXED_ROWS, INDEXED_COLUMNS = (8, 2 * LANES) if _HAS_AVX512 else (4, LANES)

_FLOAT, _INDEX, _LANE = ir.FloatType(), ir.IntType(64), ir.IntType(32)
_VECTOR = ir.VectorType(_FLOAT, LANES)
_ZERO = ir.Constant(_VECTOR, [0.0] * LANES)


class _Emitter:
    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.builder = builder
        self.arguments = [
            context.make_array(kind)(context, builder, value).data
            if isinstance(kind, numba.types.Array)
            else context.cast(builder, value, kind, numba.int64)
            for kind, value in zip(signature.args, values, strict=True)
        ]

    def at(self, pointer: Any, index: Any, stride: Any = 1) -> Any:
        index, stride = (_INDEX(value) if isinstance(value, int) else value for value in (index, stride))
        return self.builder.gep(pointer, [self.builder.mul(index, stride)])

    def clamped(self, count: int, valid: Any) -> list[Any]:
        """0, 1, ..., with the last valid index repeated, so that a tile may overhang its matrix."""
        last = self.builder.sub(valid, _INDEX(1))
        return [
            self.builder.select(self.builder.icmp_signed("<", _INDEX(i), last), _INDEX(i), last)
            for i in range(count)
        ]

    def load(self, pointer: Any) -> Any:
        return self.builder.load(self.builder.bitcast(pointer, _VECTOR.as_pointer()), align=4)

    def store(self, vector: Any, pointer: Any) -> None:
        self.builder.store(vector, self.builder.bitcast(pointer, vector.type.as_pointer()), align=4)

    def shuffle(self, first: Any, second: Any, lanes: list[int]) -> Any:
        return self.builder.shuffle_vector(
            first, second, ir.Constant(ir.VectorType(_LANE, len(lanes)), lanes)
        )

    def broadcast(self, pointer: Any) -> Any:
        return self.shuffle(
            self.builder.insert_element(_ZERO, self.builder.load(pointer), _LANE(0)), _ZERO, [0] * LANES
        )

    def accumulators(self, starts: list[Any], columns: int) -> list[list[Any]]:
        return [[cgutils.alloca_once_value(self.builder, start) for _ in range(columns)] for start in starts]

    def add_outer_product(self, sums: list[list[Any]], left: list[Any], right: list[Any]) -> None:
        builder = self.builder
        for row, factor in zip(sums, left, strict=True):
            for total, other in zip(row, right, strict=True):
                product = builder.fmul(factor, other, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)

    def lane_sums(self, vectors: list[Any]) -> Any:
        """One vector whose lane i is the sum over vectors[i], by adding neighbouring lanes."""
        while len(vectors) > 1 or vectors[0].type.count > DOT_SIDE**2:
            pairs = (
                zip(vectors[::2], vectors[1::2], strict=True)
                if len(vectors) > 1
                else [(vectors[0], vectors[0])]
            )
            lanes = vectors[0].type.count * min(len(vectors), 2)
            vectors = [
                self.builder.fadd(*(self.shuffle(a, b, list(range(start, lanes, 2))) for start in (0, 1)))
                for a, b in pairs
            ]
        return vectors[0]


def _product_tile(rows: int, vectors: int) -> Any:
    @intrinsic
    def tile(
        typing_context: Any,
        a: Any, a_start: Any, a_row_stride: Any, a_depth_stride: Any, valid_rows: Any, depth: Any,
        bias: Any, bias_start: Any, bias_stride: Any,
        work: Any, b_start: Any, c_start: Any, width: Any,
    ) -> Any:  # fmt: skip
        """C[i, j] = bias[i] + Σ_k A[i, k]·B[k, j]. B and C lie in `work`, in rows of `width` floats."""

        def emit(*state: Any) -> None:
            e = _Emitter(*state)
            a, a_start, a_row_stride, a_depth_stride, valid_rows, depth = e.arguments[:6]
            bias, bias_start, bias_stride, work, b_start, c_start, width = e.arguments[6:]
            indices = e.clamped(rows, valid_rows)
            a_rows = [e.at(e.at(a, a_start), i, a_row_stride) for i in indices]
            sums = e.accumulators(
                [e.broadcast(e.at(e.at(bias, bias_start), i, bias_stride)) for i in indices], vectors
            )
            with cgutils.for_range(e.builder, depth) as loop:
                b_row = e.at(e.at(work, b_start), loop.index, width)
                right = [e.load(e.at(b_row, v, LANES)) for v in range(vectors)]
                e.add_outer_product(
                    sums, [e.broadcast(e.at(row, loop.index, a_depth_stride)) for row in a_rows], right
                )
            for i, row in zip(indices, sums, strict=True):
                for v, total in enumerate(row):
                    e.store(e.builder.load(total), e.at(e.at(e.at(work, c_start), i, width), v, LANES))

        operands = (a, a_start, a_row_stride, a_depth_stride, valid_rows, depth)
        return numba.void(*operands, bias, bias_start, bias_stride, work, b_start, c_start, width), emit

    return tile


wide_tile = _product_tile(WIDE_ROWS, WIDE_VECTORS)
narrow_tile = _product_tile(NARROW_ROWS, 1)


@intrinsic
def dot_tile(
    typing_context: Any,
    work: Any, a_start: Any, valid_rows: Any, b_start: Any, valid_columns: Any, width: Any,
    c: Any, c_start: Any, c_stride: Any,
) -> Any:  # fmt: skip
    """C[i, j] += Σ_k A[i, k]·B[j, k]. A and B lie in `work`, in rows of `width` floats."""

    def emit(*state: Any) -> None:
        e = _Emitter(*state)
        builder = e.builder
        work, a_start, valid_rows, b_start, valid_columns, width, c, c_start, c_stride = e.arguments
        a_rows = [e.at(e.at(work, a_start), i, width) for i in e.clamped(DOT_SIDE, valid_rows)]
        b_rows = [e.at(e.at(work, b_start), j, width) for j in e.clamped(DOT_SIDE, valid_columns)]
        sums = e.accumulators([_ZERO] * DOT_SIDE, DOT_SIDE)
        with cgutils.for_range(builder, builder.udiv(width, _INDEX(LANES))) as loop:
            left, right = (
                [e.load(e.at(row, loop.index, LANES)) for row in rows] for rows in (a_rows, b_rows)
            )
            e.add_outer_product(sums, left, right)
        totals = e.lane_sums([builder.load(total) for row in sums for total in row])
        all_columns = builder.icmp_signed(">=", valid_columns, _INDEX(DOT_SIDE))
        for i in range(DOT_SIDE):
            row = e.shuffle(totals, totals, list(range(i * DOT_SIDE, (i + 1) * DOT_SIDE)))
            target = e.at(e.at(c, c_start), i, c_stride)
            with (
                builder.if_then(builder.icmp_signed("<", _INDEX(i), valid_rows), likely=True),
                builder.if_else(all_columns) as (whole, partial),
            ):
                with whole:
                    old = builder.load(builder.bitcast(target, row.type.as_pointer()), align=4)
                    e.store(builder.fadd(old, row), target)
                with partial, cgutils.for_range(builder, valid_columns) as loop:
                    cell = e.at(target, loop.index)
                    builder.store(
                        builder.fadd(builder.load(cell), builder.extract_element(row, loop.index)), cell
                    )

    return numba.void(work, a_start, valid_rows, b_start, valid_columns, width, c, c_start, c_stride), emit


@intrinsic
def indexed_tile(
    typing_context: Any,
    a: Any, a_rows: Any, a_depths: Any, depth: Any, b: Any, b_stride: Any, c: Any, c_rows: Any,
    first_row: Any, valid_rows: Any, column: Any,
) -> Any:  # fmt: skip
    """c[c_rows[i] + j] += Σ_k a[a_rows[i] + a_depths[k]]·b[k·b_stride + j], over a tile of i and j."""

    def emit(*state: Any) -> None:
        e = _Emitter(*state)
        builder = e.builder
        a, a_rows, a_depths, depth, b, b_stride, c, c_rows, first_row, valid_rows, column = e.arguments
        indices = [builder.add(first_row, i) for i in e.clamped(INDEXED_ROWS, valid_rows)]
        vectors = range(INDEXED_COLUMNS // LANES)
        sources = [e.at(a, builder.load(e.at(a_rows, i))) for i in indices]
        sums = e.accumulators([_ZERO] * INDEXED_ROWS, len(vectors))
        with cgutils.for_range(builder, depth) as loop:
            offset, b_row = (
                builder.load(e.at(a_depths, loop.index)),
                e.at(e.at(b, column), loop.index, b_stride),
            )
            right = [e.load(e.at(b_row, v, LANES)) for v in vectors]
            e.add_outer_product(sums, [e.broadcast(e.at(source, offset)) for source in sources], right)
        for number, (i, row) in enumerate(zip(indices, sums, strict=True)):
            with builder.if_then(builder.icmp_signed("<", _INDEX(number), valid_rows), likely=True):
                target = e.at(e.at(c, column), builder.load(e.at(c_rows, i)))
                for v, total in enumerate(row):
                    place = e.at(target, v, LANES)
                    e.store(builder.fadd(e.load(place), builder.load(total)), place)

    return numba.void(a, a_rows, a_depths, depth, b, b_stride, c, c_rows, first_row, valid_rows, column), emit

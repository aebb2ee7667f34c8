"""A block of vector sums held in registers: the inner step of every matrix product and convolution.

Positions count an array's items from its start, whatever its shape, and are not checked against its bounds.
"""

from itertools import zip_longest
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from hsitune.kernels.packed.simd import FLOATS, LANES, broadcast, intrinsic, shuffle, vector


def _pointer(context: Any, builder: Any, kind: Any, array: Any, at: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [at])


def _along(builder: Any, pointer: Any, step: Any, count: int) -> list[Any]:
    return [builder.gep(pointer, [builder.mul(step, step.type(index))]) for index in range(count)]


def _load(builder: Any, pointer: Any) -> Any:
    value = builder.load(pointer, align=4)
    return value if value.type == FLOATS else broadcast(builder, value)


def _unpack(builder: Any, sums: Any) -> list[list[Any]]:
    return [cgutils.unpack_tuple(builder, row) for row in cgutils.unpack_tuple(builder, sums)]


@intrinsic(prefer_literal=True)
def block(_: Any, rows: Any, columns: Any) -> Any:
    """Zeros. Both sizes must be constants."""
    result = types.UniTuple(types.UniTuple(vector, columns.literal_value), rows.literal_value)
    return result(rows, columns), lambda context, *_: context.get_constant_null(result)


@intrinsic
def add_outer(_: Any, sums: Any, left: Any, i: Any, down: Any, right: Any, j: Any, across: Any) -> Any:
    """sums[r][c] + left[i + r · down] · right[j + c · across]. Either array may hold numbers or vectors."""

    def build(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        rows = _unpack(builder, arguments[0])
        lefts = _along(builder, _pointer(context, builder, left, *arguments[1:3]), arguments[3], len(rows))
        rights = _along(builder, _pointer(context, builder, right, *arguments[4:6]), arguments[6], len(rows[0]))
        columns = [_load(builder, pointer) for pointer in rights]
        for row, pointer in zip(rows, lefts, strict=True):
            factor = _load(builder, pointer)
            for c, column in enumerate(columns):
                row[c] = builder.fadd(row[c], builder.fmul(factor, column, flags=["contract"]), flags=["contract"])
        return cgutils.pack_array(builder, [cgutils.pack_array(builder, row) for row in rows])

    return sums(sums, left, types.intp, types.intp, right, types.intp, types.intp), build


@intrinsic
def store(_: Any, sums: Any, array: Any, at: Any, down: Any, rows: Any, columns: Any) -> Any:
    """array[at + r · down + c] = sums[r][c], for that many rows and columns at most."""

    def build(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        values, (step, height, width) = _unpack(builder, arguments[0]), arguments[3:]
        starts = _along(builder, _pointer(context, builder, array, *arguments[1:3]), step, len(values))
        for r, (row, start) in enumerate(zip(values, starts, strict=True)):
            with builder.if_then(builder.icmp_signed(">", height, height.type(r)), likely=True):
                for c, value in enumerate(row):
                    with builder.if_then(builder.icmp_signed(">", width, width.type(c)), likely=True):
                        builder.store(value, cgutils.gep(builder, start, c), align=4)

    return types.none(sums, array, *[types.intp] * 4), build


def _totals(builder: Any, values: list[Any]) -> Any:
    """A vector whose first lanes hold the sum of the lanes of each of at most LANES vectors."""
    for _ in range(LANES.bit_length() - 1):  # adds neighbouring lanes of two vectors at once, halving their number
        values = [
            builder.fadd(*(shuffle(builder, a, b, range(odd, 2 * LANES, 2)) for odd in (0, 1)))
            for a, b in zip_longest(values[::2], values[1::2], fillvalue=FLOATS(None))
        ]
    return values[0]


@intrinsic
def add_totals(_: Any, sums: Any, array: Any, at: Any, across: Any) -> Any:
    """array[at + r + c · across] += the sum of the lanes of sums[r][c]."""

    def build(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        columns = list(zip(*_unpack(builder, arguments[0]), strict=True))
        starts = _along(builder, _pointer(context, builder, array, *arguments[1:3]), arguments[3], len(columns))
        values, rows = [value for column in columns for value in column], len(columns[0])
        first, second = (_totals(builder, values[at : at + LANES] or [FLOATS(None)]) for at in (0, LANES))
        for c, start in enumerate(starts):
            totals = shuffle(builder, first, second, range(c * rows, (c + 1) * rows))
            target = builder.bitcast(start, ir.PointerType(totals.type))
            builder.store(builder.fadd(builder.load(target, align=4), totals), target, align=4)

    assert len(sums) * len(sums.dtype) <= 2 * LANES
    return types.none(sums, array, types.intp, types.intp), build


@intrinsic
def transpose(_: Any, source: Any, i: Any, down: Any, rows: Any, target: Any, j: Any, across: Any, columns: Any) -> Any:
    """Lane r of target[j + c · across] = lane c of source[i + r · down], for c below `columns`; 0 from `rows` on."""

    def build(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        first, values = _pointer(context, builder, source, *arguments[:2]), []
        for r, pointer in enumerate(_along(builder, first, arguments[2], LANES)):
            inside = builder.icmp_signed(">", arguments[3], arguments[3].type(r))
            values.append(builder.select(inside, _load(builder, builder.select(inside, pointer, first)), FLOATS(None)))
        for _ in range(LANES.bit_length() - 1):  # a perfect shuffle
            pairs = list(zip(values[::2], values[1::2], strict=True))
            values = [shuffle(builder, a, b, range(odd, 2 * LANES, 2)) for odd in (0, 1) for a, b in pairs]
        starts = _along(builder, _pointer(context, builder, target, *arguments[4:6]), arguments[6], LANES)
        for c, (value, start) in enumerate(zip(values, starts, strict=True)):
            with builder.if_then(builder.icmp_signed(">", arguments[7], arguments[7].type(c)), likely=True):
                builder.store(value, start, align=4)

    return types.none(source, *[types.intp] * 3, target, *[types.intp] * 3), build

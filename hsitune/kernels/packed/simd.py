"""A vector of floats for Numba kernels, as wide as the processor's registers.

`vectors(array)` reads an array's last axis as one vector, so that a kernel reads like scalar code. It all compiles to
LLVM's portable vector instructions. Numba's cache does not notice edits to this file: delete `__pycache__` after one.
"""

import math
import operator
from collections.abc import Callable
from itertools import product
from typing import Any

from llvmlite import ir
from numba import config, extending, njit, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model
from numba.np.arrayobj import populate_array

from hsitune.kernels.compiling import compiled

_FEATURES = vars(config)["CPU_FEATURES"]  # NUMBA_CPU_FEATURES, if that is set
WIDE = "+avx512f" in (get_host_cpu_features() if _FEATURES is None else _FEATURES)
LOG2E = math.log2(math.e)
LANES = 16 if WIDE else 8
FLOATS, INTEGERS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.IntType(32), LANES)

intrinsic: Any = extending.intrinsic  # whose type hints count the typing context among a call's arguments
# Kernels allocate nothing, so they need no reference counts, which would cost time in inner loops.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
kernel: Any = compiled(nogil=True, **_OPTIONS)
_INLINE: dict[str, Any] = _OPTIONS | {"forceinline": True, "no_cpython_wrapper": True}
inline: Any = njit(**_INLINE)


class Vector(types.Type):
    def __init__(self) -> None:
        super().__init__(f"float32x{LANES}")


vector = Vector()


@register_model(Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(manager, kind, FLOATS)


@intrinsic
def vectors(_: Any, array: Any) -> Any:
    """A contiguous float32 array of … × LANES as an array of … vectors."""
    if array.dtype != types.float32 or array.layout != "C":
        return None
    result = types.Array(vector, array.ndim - 1, "C", aligned=False)

    def build(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        source, view = context.make_array(array)(context, builder, arguments[0]), context.make_array(result)
        view = view(context, builder)
        shape, strides = (cgutils.unpack_tuple(builder, sizes)[:-1] for sizes in (source.shape, source.strides))
        populate_array(view, builder.bitcast(source.data, view.data.type), shape, strides, 4 * LANES, None)
        return view._getvalue()

    return result(array), build


def shuffle(builder: Any, first: Any, second: Any, order: Any) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(ir.IntType(32), len(order)), list(order)))


def broadcast(builder: Any, value: Any) -> Any:
    first = builder.insert_element(FLOATS(None), value, ir.IntType(32)(0))
    return shuffle(builder, first, first, [0] * LANES)


def _define(function: Any, count: int, build: Callable[..., Any], result: Any = vector, scalars: bool = True) -> Any:
    """Makes `function` of `count` vectors compile to `build(builder, *vectors)`. Numbers stand for vectors of them."""

    class Typing(AbstractTemplate):
        key = staticmethod(function)

        def generic(self, arguments: Any, _: Any) -> Any:
            fits = len(arguments) == count and all(isinstance(kind, Vector | types.Number) for kind in arguments)
            return result(*arguments) if fits and (scalars or vector in arguments) else None

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        operands = [
            value if kind == vector else broadcast(builder, context.cast(builder, value, kind, types.float32))
            for value, kind in zip(arguments, signature.args, strict=True)
        ]
        return build(builder, *operands)

    infer_global(function, types.Function(Typing))
    for kinds in product((Vector, types.Number), repeat=count):
        if scalars or Vector in kinds:
            lower_builtin(function, *kinds)(lower)
    return function


def _operation(build: Callable[..., Any], result: Any = vector) -> Callable[..., Any]:
    return _define(build, build.__code__.co_argcount - 1, build, result)


def _arithmetic(instruction: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"])


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for _prefix in ("", "i"):
        _define(getattr(operator, _prefix + _name), 2, _arithmetic(_instruction), scalars=False)


@_operation
def splat(builder: Any, value: Any) -> Any:
    """A number in every lane."""
    return value


@_operation
def if_above(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), then, otherwise)


@_operation
def shift_to_exponent(builder: Any, value: Any) -> Any:
    """The float whose exponent field holds the lowest bits of `value`."""
    return builder.bitcast(builder.shl(builder.bitcast(value, INTEGERS), INTEGERS([23] * LANES)), FLOATS)


@_operation
def root(builder: Any, value: Any) -> Any:
    name = f"llvm.sqrt.v{LANES}f32"
    return builder.call(
        cgutils.get_or_insert_function(builder.module, ir.FunctionType(FLOATS, [FLOATS]), name), [value]
    )


def _total(builder: Any, value: Any) -> Any:
    """The sum of the lanes."""
    while (half := value.type.count // 2) > 0:
        value = builder.fadd(*(shuffle(builder, value, value, range(at, at + half)) for at in (0, half)))
    return builder.extract_element(value, ir.IntType(32)(0))


total = _operation(_total, types.float32)


@inline
def exp2(x: Any) -> Any:
    """2 to the power x < 127, within 3e-7. It levels off below -60, to keep clear of slow subnormal numbers."""
    x = if_above(-60, x, -60, x)
    rounded = x + (1.5 * 2**23 + 127)  # the sum's lowest bits are the nearest whole number, biased as exponents are
    f = x - (rounded - (1.5 * 2**23 + 127))
    series = 1 + f * (0.69314697 + f * (0.24022120 + f * (0.05550713 + f * (0.00967554 + f * 0.00132765))))
    return series * shift_to_exponent(rounded)


@inline
def sigmoid(x: Any) -> Any:
    return 1 / (1 + exp2(if_above(-40, x, -40, x) * -LOG2E))


@inline
def softplus(x: Any) -> Any:
    small = exp2(if_above(x, 0, -LOG2E, LOG2E) * x)
    w = small / (2 + small)  # log(1 + small) is 2 atanh(w)
    s = w * w
    series = 2 + s * (2 / 3 + s * (2 / 5 + s * (2 / 7 + s * (2 / 9 + s * (2 / 11 + s * (2 / 13))))))
    return if_above(x, 0, x, 0) + w * series

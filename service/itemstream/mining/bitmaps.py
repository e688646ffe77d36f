"""A bitmap of one block of transactions, as a value that kernels keep in vector registers.

Numba would not vectorise the same work written as loops over words, and that takes four times as
long. LLVM splits the vector to suit the processor. Kernels' caches do not notice edits here.
"""

import operator
from collections.abc import Callable
from typing import Any, Protocol, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from itemstream.mining.jit import kernel
from itemstream.mining.rows import Longs

WORDS = 16
BLOCK = 64 * WORDS

_WORD = ir.IntType(64)
_VECTOR = ir.VectorType(_WORD, WORDS)


class Bitmap(Protocol):
    def __and__(self, other: "Bitmap") -> "Bitmap": ...

    def __or__(self, other: "Bitmap") -> "Bitmap": ...


class _BitmapType(types.Type):
    def __init__(self) -> None:
        super().__init__("Bitmap")


_BITMAP = _BitmapType()
cast(Any, register_model)(_BitmapType)(
    lambda manager, kind: cast(Any, models.PrimitiveModel)(manager, kind, _VECTOR)
)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    first = builder.mul(arguments[1], _WORD(WORDS))
    if context.enable_boundscheck:
        for word in first, builder.add(first, _WORD(WORDS - 1)):
            cast(Any, cgutils).do_boundscheck(context, builder, word, array.nitems)
    return builder.bitcast(builder.gep(array.data, [first]), _VECTOR.as_pointer())


def _load(_typing_context: Any, array: Any, _place: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=8)

    return _BITMAP(array, types.int64), emit


def _store(_typing_context: Any, array: Any, _place: Any, _bitmap: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=8)

    return types.void(array, types.int64, _BITMAP), emit


def _count_bits(_typing_context: Any, _bitmap: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        value = arguments[0]
        for name, result in ("ctpop", _VECTOR), ("vector.reduce.add", _WORD):
            kind, name = ir.FunctionType(result, [_VECTOR]), f"llvm.{name}.v{WORDS}i64"
            function = cast(Any, cgutils).get_or_insert_function(builder.module, kind, name)
            value = builder.call(function, [value])
        return value

    return types.int64(_BITMAP), emit


def _any_bits(_typing_context: Any, _bitmap: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        words = builder.icmp_unsigned("!=", arguments[0], _VECTOR(None))
        flags = builder.bitcast(words, ir.IntType(WORDS))
        return builder.icmp_unsigned("!=", flags, flags.type(0))

    return types.boolean(_BITMAP), emit


def _type_bitwise(_context: Any) -> Any:
    return lambda left, right: _BITMAP if left == right == _BITMAP else None


def _and(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
    return builder.and_(*arguments)


def _or(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
    return builder.or_(*arguments)


for _operator, _emit in (operator.and_, _and), (operator.or_, _or):
    cast(Any, type_callable)(_operator)(_type_bitwise)
    cast(Any, lower_builtin)(_operator, _BITMAP, _BITMAP)(_emit)
# The nth bitmap of a flat array is its WORDS words from n * WORDS on.
load: Callable[[Longs, Any], Bitmap] = cast(Any, intrinsic)(_load)
store: Callable[[Longs, Any, Bitmap], None] = cast(Any, intrinsic)(_store)
count_bits: Callable[[Bitmap], int] = cast(Any, intrinsic)(_count_bits)
any_bits: Callable[[Bitmap], bool] = cast(Any, intrinsic)(_any_bits)


@kernel
def aligned_bitmaps(count: int) -> Longs:
    """Give empty bitmaps that lie within cache lines, where loads are quicker."""
    words = np.zeros(count * WORDS + 8, np.int64)
    first = (-np.int64(words.ctypes.data) & 63) >> 3
    return words[first : first + count * WORDS]

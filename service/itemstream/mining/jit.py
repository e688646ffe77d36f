"""How kernels are compiled.

Numba's cache misses edits to a callee in another file, so kernels that call each other share one,
or take a `Struct`.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])
# A kernel is compiled again for each narrower or constant argument, unless the caller widens it.
wide: Callable[[Any], int] = cast(Any, np.int64)


def kernel(function: Function, *, nogil: bool = True) -> Function:
    """Compile on first use, cache on disk, and let other threads run meanwhile."""
    try:
        return cast(Function, njit(cache=True, nogil=nogil)(function))
    except RuntimeError:  # Numba found no folder that it may write its cache to.
        return cast(Function, njit(nogil=nogil)(function))


def brief_kernel(function: Function) -> Function:
    """Keep the interpreter's lock, since getting it back would take longer than the work."""
    return kernel(function, nogil=False)


def _popcount(_typing_context: Any, _word: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.int64), emit


popcount: Callable[[Any], int] = cast(Any, intrinsic)(_popcount)


def _prefetch(_typing_context: Any, array: Any, _place: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cast(Any, cgutils).get_or_insert_function(
            builder.module, kind, "llvm.prefetch.p0"
        )
        # For writing, to be kept in the nearer caches, of data.
        builder.call(function, [address, *map(cgutils.int32_t, (1, 2, 1))])

    return types.void(array, types.int64), emit


prefetch: Callable[[Any, Any], None] = cast(Any, intrinsic)(_prefetch)

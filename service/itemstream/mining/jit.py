"""How kernels are compiled.

Numba's cache misses edits to a callee in another file, so kernels that call each other share one.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit, types
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use, cache on disk, and let other threads run meanwhile."""
    try:
        return cast(Function, njit(cache=True, nogil=True)(function))
    except RuntimeError:  # Numba found no folder that it may write its cache to.
        return cast(Function, njit(nogil=True)(function))


def _popcount(_typing_context: Any, _word: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.int64), emit


popcount: Callable[[Any], int] = cast(Any, intrinsic)(_popcount)

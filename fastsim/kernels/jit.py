"""The one compilation policy: each kernel is compiled when it is first called, and cached."""

import contextlib
import functools
import gc
import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import types
from numba.core.registry import CPUDispatcher

from fastsim.kernels.cache import KernelCache, writable_folder
from fastsim.kernels.compiler import CalleeCompiler, KernelCompiler, lean_compiling

Function = TypeVar("Function", bound=Callable[..., Any])

# No fastmath: it would change the bits of sums. Division by zero gives inf or NaN, as in NumPy.
_OPTIONS = {
    "nopython": True,
    "nogil": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "_nrt": False,
}


class _Callee(CPUDispatcher):  # type: ignore[misc]
    """A function as other kernels call it."""

    def __init__(self, function: Any, inline: bool) -> None:
        options = {**_OPTIONS, "no_cpython_wrapper": True, "forceinline": inline}
        super().__init__(function, {}, options, pipeline_class=CalleeCompiler)

    def get_call_template(self, args: Any, kws: Any) -> Any:
        # Numba would compile it anew for each constant, which LLVM folds in any case.
        return super().get_call_template(tuple(map(types.unliteral, args)), kws)

    def compile(self, sig: Any) -> Any:
        entry_point = super().compile(sig)
        gc.collect(0)
        return entry_point


class _Kernel(CPUDispatcher):  # type: ignore[misc]
    """A function as Python calls it."""

    def __init__(self, function: Any) -> None:
        super().__init__(function, {}, dict(_OPTIONS), pipeline_class=KernelCompiler)
        self._cache = KernelCache(function)
        self._callee = _Callee(function, inline=False)
        self.typingctx._remove_global(self)  # so that `_numba_type_` is asked
        self._compiler.compile = functools.partial(_compile, self._compiler.compile)

    @property
    def _numba_type_(self) -> Any:
        return self._callee._numba_type_


def _compile(compile: Callable[..., Any], *signature: Any) -> Any:
    _announce()
    with lean_compiling():
        return compile(*signature)


@functools.cache
def _announce() -> None:
    with contextlib.suppress(AttributeError, OSError, ValueError):  # there may be no stream
        if sys.stderr.isatty():
            again = "only once" if writable_folder() else "in every run: set NUMBA_CACHE_DIR"
            print(f"\rfastsim: compiling for this processor ({again})", file=sys.stderr, flush=True)


def bare_kernel(function: Function) -> Function:
    """Compile on first use, without the GIL, and cache on disk where a folder is writable.

    The kernel may allocate nothing, and so need not count references to its arrays.
    """
    return cast(Function, _Kernel(function))


def inlined(function: Function) -> Function:
    """A piece of a bare kernel, which Python never calls."""
    return cast(Function, _Callee(function, inline=True))

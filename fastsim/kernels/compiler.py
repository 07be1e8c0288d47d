"""Numba's compiler, without the work that the kernels do not need.

Numba optimises each function, makes its machine code, and then does both again in every caller.
Here a callee is only simplified, and is optimised as part of the kernel that Python calls.
"""

import ctypes
import gc
import importlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from llvmlite import binding
from llvmlite.binding.newpassmanagers import NewPassManager
from numba.core import config
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys

from fastsim.kernels.lowering import kernel_passes

# What a kernel may use. All of Numba's would load SciPy's linear algebra too, and add 45 MiB.
_IMPLEMENTATIONS = [
    *("cpython.builtins", "cpython.iterators", "cpython.numbers", "cpython.rangeobj"),
    *("cpython.slicing", "cpython.tupleobj", "np.arrayobj"),
]
_REGISTRIES = ["cpython.mathimpl", "np.npyimpl"]
_WRAPPER = "_ZN7cpython"  # how the name of the function that Python calls begins


def _run(passes: Any, code: Any, builder: Any) -> None:
    passes.run(code, builder)
    NewPassManager._dispose(passes)  # llvmlite never does, and so leaks 14 MiB in a first search
    passes.detach()


class _Library(JITCodeLibrary):  # type: ignore[misc]
    def add_linking_library(self, library: Any) -> None:
        if library is not rtsys.library:  # kernels allocate nothing
            super().add_linking_library(library)

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            if not function.is_declaration:
                passes = binding.create_new_function_pass_manager()
                passes.add_sroa_pass()
                passes.add_simplify_cfg_pass()
                passes.add_instruction_combine_pass()
                _run(passes, function, self._codegen._pass_builder(opt=1))


class _KernelLibrary(_Library):
    def _optimize_final_module(self) -> None:
        # Most of an array's fields are never read. LLVM drops those only from private functions.
        for function in self._final_module.functions:
            if not function.is_declaration and not function.name.startswith(_WRAPPER):
                function.linkage = "internal"
        # Each hot loop is written out as it should run. Copies of the others would only cost time.
        options = binding.create_pipeline_tuning_options(speed_level=3)
        options.loop_vectorization = True
        options.loop_unrolling = options.loop_interleaving = False
        builder = binding.create_pass_builder(self._codegen._tm, options)
        _run(builder.getModulePassManager(), self._final_module, builder)

    def _get_module_for_linking(self) -> Any:
        """No copy is needed: this only goes to the cache, as a caller gets a `_CalleeLibrary`."""
        return self._final_module


class _CalleeLibrary(_Library):
    """Kept as bitcode, which is much smaller than a module. It never has machine code."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True
        self._bitcode = super()._get_module_for_linking().as_bitcode()
        self._final_module = self._shared_module = None

    def _get_module_for_linking(self) -> Any:
        self._ensure_finalized()
        return binding.parse_bitcode(self._bitcode)

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0

    @property
    def codegen(self) -> "_CalleeLibrary":
        """Only asked for `set_env`, which would write to an address in the machine code."""
        return self

    def set_env(self, name: str, environment: object) -> None:
        pass


class KernelCompiler(Compiler):  # type: ignore[misc]
    library_class: type[_Library] = _KernelLibrary

    def define_pipelines(self) -> list[Any]:
        return [kernel_passes()]

    def compile_extra(self, function: Any) -> Any:
        self.state.library = self.library_class(self.state.targetctx.codegen(), function.__name__)
        self.state.library.enable_object_caching()
        result = super().compile_extra(function)
        result.fndesc.typemap = result.fndesc.calltypes = None  # they hold all of Numba's own IR
        return result._replace(type_annotation=None, metadata={})


class CalleeCompiler(KernelCompiler):
    library_class = _CalleeLibrary


def _load_implementations() -> None:
    context = cpu_target.target_context
    rtsys.initialize(context)
    for name in _IMPLEMENTATIONS:
        importlib.import_module(f"numba.{name}")
    for name in _REGISTRIES:
        context.install_registry(importlib.import_module(f"numba.{name}").registry)
    # Numba files each intrinsic in its first registry, which is another if it has compiled before.
    context.install_registry(next(iter(context._registries)))


@contextmanager
def lean_compiling() -> Iterator[None]:
    """For the holder of Numba's compiler lock, so the program's own functions never see this."""
    context = cpu_target.target_context
    collecting = gc.isenabled()
    disabled = config.DISABLE_JIT
    context.load_additional_registries = _load_implementations
    config.DISABLE_JIT = False  # kernels hold LLVM's own instructions, and cannot run as Python
    gc.disable()  # it would walk all of Numba again and again, for a tenth of the time
    try:
        yield
        gc.collect(1)
        with suppress(AttributeError, OSError, TypeError):  # only glibc needs asking
            ctypes.CDLL(None).malloc_trim(0)
    finally:
        del context.load_additional_registries
        config.DISABLE_JIT = disabled
        if collecting:
            gc.enable()

"""numba's compiler, with less to do: only the passes that our kernels need, and one round of optimisation."""

from types import SimpleNamespace
from typing import Any

from llvmlite import binding as llvm
from numba.core import typed_passes, untyped_passes
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.compiler_machinery import PassManager

# The others are for closures, `with`, array expressions and the like, which kernels don't have.
_PASSES = (
    untyped_passes.TranslateByteCode,
    untyped_passes.FixupArgs,
    untyped_passes.IRProcessing,
    untyped_passes.GenericRewrites,
    untyped_passes.ReconstructSSA,
    typed_passes.NopythonTypeInference,
    typed_passes.PreLowerStripPhis,
    typed_passes.IRLegalization,
    typed_passes.NativeLowering,
    typed_passes.NoPythonBackend,
)


class _Library(JITCodeLibrary):
    """Its functions are not optimised one by one."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout


class _HelperLibrary(_Library):
    """A helper's code as it was generated. The kernel that calls it optimises everything, once.

    Left alone, numba optimises a helper with all that it calls, and makes machine code of that, at every level.
    """

    def finalize(self) -> None:
        self._finalized, self._is_linked, self._own = True, False, self._final_module.clone()

    @property
    def codegen(self) -> Any:
        """numba gives a finished function its Python environment, for which this one has neither a place nor a use."""
        return SimpleNamespace(set_env=lambda *_: None) if self._finalized else self._codegen

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0

    def _get_module_for_linking(self) -> Any:
        needed = [] if self._is_linked else list(dict.fromkeys(self._linking_libraries))
        for library in needed:  # which grows
            if isinstance(library, _HelperLibrary):
                needed += [each for each in dict.fromkeys(library._linking_libraries) if each not in needed]
                self._final_module.link_in(library._own, preserve=True)
        for library in needed:  # last, since only what is called by then is taken from these
            if not isinstance(library, _HelperLibrary):
                self._final_module.link_in(library._get_module_for_linking(), preserve=True)
        self._is_linked = True
        return super()._get_module_for_linking()


class _KernelLibrary(_Library):
    def _optimize_final_module(self) -> None:
        """Its helpers are made private first, so that a call passes only the arguments that are used.

        An array is seven of them, and some helpers are given dozens of arrays.
        """
        for function in self._final_module.functions:
            if function.linkage == llvm.Linkage.linkonce_odr:
                function.linkage = llvm.Linkage.internal
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class HelperCompiler(Compiler):
    library_class: type[JITCodeLibrary] = _HelperLibrary

    def define_pipelines(self) -> list[PassManager]:
        passes = PassManager("kernel")
        for each in _PASSES:
            passes.add_pass(each)
        passes.finalize()
        return [passes]

    def compile_extra(self, function: Any) -> Any:
        self.state.library = self.library_class(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


class KernelCompiler(HelperCompiler):
    library_class = _KernelLibrary

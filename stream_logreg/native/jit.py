"""The decorators that compile kernels, and the cache that keeps them compiled."""

import re
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple, cast

import numba
import platformdirs
import xxhash
from numba.core.dispatcher import Dispatcher

from stream_logreg.native.cache import KernelCache
from stream_logreg.native.compiler import HelperCompiler, KernelCompiler

# Kernels allocate nothing, so they can do without numba's reference counts, which cost two atomic
# operations for each array that a helper is passed.
_compiled: Any = partial(numba.njit, _nrt=False, error_model="numpy", no_cfunc_wrapper=True)  # type: ignore[call-overload]
_ROOT = Path(__file__).parents[2]
_FILES = {
    ".".join(path.relative_to(_ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in (_ROOT / "stream_logreg").rglob("*.py")
}
_IMPORT = re.compile(r"^(?:from|import) (stream_logreg[\w.]*)(?: import (\([^)]*\)|.*))?", re.MULTILINE)


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that Python calls. It runs without the GIL, and is cached on disk."""
    compiled = _compiled(function, nogil=True, pipeline_class=KernelCompiler)
    usual = numba.config.CACHE_DIR  # type: ignore[attr-defined]
    # numba notices a change to a kernel's own file only, so the folder is named after its imports and checks too.
    folder = Path(usual or platformdirs.user_cache_dir("stream-logreg")) / _digest(function.__module__)
    numba.config.CACHE_DIR = f"{folder}{'-checked' * bool(numba.config.BOUNDSCHECK)}"  # type: ignore[attr-defined]
    try:
        compiled._cache = KernelCache(function)
    except RuntimeError:
        pass  # No folder is writable: compile on each run.
    finally:
        numba.config.CACHE_DIR = usual  # type: ignore[attr-defined]
    return cast(Function, compiled)


def inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a helper into each kernel that calls it."""
    return _helper(function, forceinline=True)


def rare[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a helper that is off the hot path, and so need not be inlined."""
    return _helper(function, forceinline=False)  # or else it would inherit its caller's setting


def _helper[Function: Callable[..., Any]](function: Function, **options: bool) -> Function:
    compiled = _compiled(function, no_cpython_wrapper=True, pipeline_class=HelperCompiler, **options)
    template = compiled.get_call_template

    # Left alone, numba compiles a helper again for each integer width and each constant that it is passed.
    def widened(kinds: Any, named: Any) -> Any:
        plain = (numba.int64 if isinstance(k, numba.types.Integer) else numba.types.unliteral(k) for k in kinds)
        return template(tuple(plain), named)

    compiled.get_call_template = widened
    return cast(Function, compiled)


def functions_behind(compiled: Any) -> set[Any]:
    """A kernel or a helper, and the helpers that it calls, directly or not."""
    found, waiting = set(), [compiled]
    while waiting:
        if (each := waiting.pop()) not in found:
            found.add(each)
            named = map(each.py_func.__globals__.get, each.py_func.__code__.co_names)
            waiting += [other for other in named if isinstance(other, Dispatcher)]
    return found


def modules_behind(module: str) -> set[str]:
    """A module, and all of ours that it imports at its top, directly or not. Any of them may shape its kernels."""
    found, waiting = set(), [module]
    while waiting:
        if (each := waiting.pop()) not in found and (source := _read(each)):
            found.add(each)
            waiting += source.imports
    return found


class _Source(NamedTuple):
    digest: bytes
    imports: list[str]  # and names that might have been modules


@cache
def _read(module: str) -> _Source | None:
    path = _FILES.get(module)
    if path is None:
        return None
    text, imports = path.read_bytes(), []
    for package, names in _IMPORT.findall(text.decode()):
        imports += [package, *(f"{package}.{name}" for name in re.findall(r"\w+", names))]
    return _Source(xxhash.xxh3_64_digest(text), imports)


@cache
def _digest(module: str) -> str:
    sources = filter(None, map(_read, sorted(modules_behind(module))))
    return xxhash.xxh3_64_hexdigest(b"".join(source.digest for source in sources))

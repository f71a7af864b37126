"""The decorators that compile kernels, and the cache that keeps them compiled."""

import re
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs
import xxhash

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels allocate nothing, so they can do without numba's reference counts, which cost two atomic
# operations for each array that a helper is passed.
_compiled: Any = partial(numba.njit, _nrt=False, error_model="numpy", no_cfunc_wrapper=True)  # type: ignore[call-overload]
_ROOT = Path(__file__).parents[2]


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It runs without the GIL, and is cached on disk."""
    compiled = _compiled(function, nogil=True)
    usual = numba.config.CACHE_DIR  # type: ignore[attr-defined]
    # numba notices a change to a kernel's own file only, so the folder is named after its imports and checks too.
    folder = Path(usual or platformdirs.user_cache_dir("stream-logreg")) / _digest(function.__module__)
    numba.config.CACHE_DIR = f"{folder}{'-checked' * bool(numba.config.BOUNDSCHECK)}"  # type: ignore[attr-defined]
    try:
        compiled.enable_caching()
        # The public method first loads the whole compiler, and SciPy, which cached kernels like ours don't need.
        compiled._cache.load_overload = compiled._cache._load_overload
    except RuntimeError:
        pass  # No folder is writable: compile on each run.
    finally:
        numba.config.CACHE_DIR = usual  # type: ignore[attr-defined]
    return cast(Function, compiled)


def inline(function: Function) -> Function:
    """Compile a helper into each kernel that calls it."""
    return _helper(function, forceinline=True)


def rare(function: Function) -> Function:
    """Compile a helper that is off the hot path, and so need not be inlined."""
    return _helper(function, forceinline=False)  # or else it would inherit its caller's setting


def _helper(function: Function, **options: bool) -> Function:
    compiled = _compiled(function, no_cpython_wrapper=True, **options)
    template = compiled.get_call_template

    # Left alone, numba compiles a helper again for each integer width and each constant that it is passed.
    def widened(kinds: Any, named: Any) -> Any:
        plain = (numba.int64 if isinstance(k, numba.types.Integer) else numba.types.unliteral(k) for k in kinds)
        return template(tuple(plain), named)

    compiled.get_call_template = widened
    return cast(Function, compiled)


@cache
def _digest(module: str) -> str:
    path = _ROOT.joinpath(*module.split(".")).with_suffix(".py")
    source = path.read_bytes() if path.exists() else b""
    imported = re.findall(rb"^from (stream_logreg[\w.]+) import", source, re.MULTILINE)
    return xxhash.xxh3_64_hexdigest(source + "".join(_digest(name.decode()) for name in imported).encode())

"""numba's cache files, with a checksum. It would run whatever machine code it found in a damaged one."""

import pickle
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import xxhash
from llvmlite.binding import parse_assembly, parse_bitcode
from numba.core.caching import CompileResultCacheImpl, FunctionCache, IndexDataCacheFile, UserProvidedCacheLocator

_DIGEST_BYTES = 16


class _Locator(UserProvidedCacheLocator):
    def ensure_cache_path(self) -> None:
        """numba passes over a folder that it can't write to, though it may hold all that is needed."""
        with suppress(OSError):
            super().ensure_cache_path()


class _InOurFolder(CompileResultCacheImpl):
    _locator_classes = [_Locator]

    def rebuild(self, context: Any, payload: Any) -> Any:
        """A kernel's bitcode is slow to parse, and is needed only to compile another kernel that calls it."""
        (name, kind, (code, bitcode)), function, *rest = payload
        # numba would read these names off the bitcode.
        context.codegen()._engine._defined_symbols |= {function.llvm_func_name, function.llvm_cpython_wrapper_name}
        result = super().rebuild(context, ((name, kind, (code, _no_bitcode())), function, *rest))
        result.library._get_module_for_linking = cache(partial(parse_bitcode, bitcode))
        return result


@cache
def _no_bitcode() -> bytes:
    return bytes(parse_assembly("").as_bitcode())


class KernelCache(FunctionCache):
    """Whatever can't be read is compiled again, and whatever can't be written is compiled next time."""

    _impl_class = _InOurFolder

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _CheckedFiles(self._cache_path, self._impl.filename_base, stamp)

    def load_overload(self, signature: Any, context: Any) -> Any:
        """numba's own first loads the whole compiler, and SciPy, which cached kernels like ours don't need."""
        return self._load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):
            self._save_overload(signature, compiled)


class _CheckedFiles(IndexDataCacheFile):
    def save(self, key: Any, data: Any) -> None:
        super().save(key, (key, data))

    def load(self, key: Any) -> Any:
        """Two processes that compile at once may each give the same file to a different signature."""
        found = super().load(key)
        return found[1] if found and found[0] == key else None

    def _load_index(self) -> Any:
        stamp, index = self._load_data(self._index_name) or (None, {})
        return index if stamp == self._source_stamp else {}

    def _save_index(self, index: Any) -> None:
        self._save_data(self._index_name, (self._source_stamp, index))

    def _load_data(self, name: str) -> Any:
        with suppress(OSError):
            content = Path(self._data_path(name)).read_bytes()
            if content[:_DIGEST_BYTES] == self._digest(name, pickled := content[_DIGEST_BYTES:]):
                return pickle.loads(pickled)
        return None

    def _save_data(self, name: str, data: Any) -> None:
        pickled = self._dump(data)
        with self._open_for_write(self._data_path(name)) as file:
            file.write(self._digest(name, pickled) + pickled)

    def _digest(self, name: str, pickled: bytes) -> bytes:
        return xxhash.xxh3_128_digest(pickled, xxhash.xxh3_64_intdigest(f"{self._version} {name}".encode()))

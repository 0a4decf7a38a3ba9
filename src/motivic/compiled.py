"""Compiles inner loops with numba. Importing this takes half a second."""

import pickle
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numba
from numba.core.caching import CompileResultCacheImpl, FunctionCache
from numba.core.serialize import dumps


class _CheckedCode(CompileResultCacheImpl):
    """Damaged machine code would crash the process, so it is stored under zlib's checksum."""

    def get_filename_base(self, fullname: str, abiflags: str) -> str:
        return super().get_filename_base(f"checked-{fullname}", abiflags)

    def reduce(self, cres: Any) -> bytes:
        return zlib.compress(dumps(super().reduce(cres)))

    def rebuild(self, target_context: Any, payload: bytes) -> Any:
        return super().rebuild(target_context, pickle.loads(zlib.decompress(payload)))


class _DispensableCache(FunctionCache):
    """What cannot be loaded is compiled again, and what cannot be saved is still run."""

    _impl_class = _CheckedCode

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # a damaged pickle can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):  # it reads the index first
            super().save_overload(sig, data)


def compiled(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """A decorator like `numba.njit`, which keeps the machine code for later runs wherever it can."""
    if function is None:
        return partial(compiled, **options)
    dispatcher = numba.njit(**options)(function)
    with suppress(RuntimeError):  # no cache folder is writable
        dispatcher._cache = _DispensableCache(function)
    return dispatcher

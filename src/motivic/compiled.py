"""Compiles inner loops with numba. Importing this takes half a second."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba


def compiled(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """A decorator like `numba.njit`, which keeps the machine code for later runs wherever it can."""
    if function is None:
        return partial(compiled, **options)
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # no cache folder is writable
        return numba.njit(**options)(function)

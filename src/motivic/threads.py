"""Keeps small matrix products on one thread. On a busy machine, waking others costs ten times the work."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

# Finding the loaded libraries takes milliseconds, so it is done once, after numpy's import.
_controller = cache(ThreadpoolController)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """A context, or a decorator."""
    with _controller().limit(limits=1, user_api="blas"):
        yield

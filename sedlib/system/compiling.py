"""Compiling the kernels with numba. Its cache saves seconds, so no fault in the cache may stop a run."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba import njit
from numba.core.caching import FunctionCache


def kernel(**options: Any) -> Callable[[Callable], Any]:
    """``numba.njit`` with these `options`, and a cache wherever one can be kept."""

    def decorate(function: Callable) -> Any:
        compiled = njit(**options)(function)
        with suppress(RuntimeError):  # there is no folder to write in
            compiled._cache = _ForgivingCache(function)  # `cache=True` puts a FunctionCache here
        return compiled

    return decorate


class _ForgivingCache(FunctionCache):
    """A damaged entry is compiled and saved again, and one that cannot be saved is not kept."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # a damaged pickle can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):  # it reads the index first, and that may still be damaged
            super().save_overload(sig, data)

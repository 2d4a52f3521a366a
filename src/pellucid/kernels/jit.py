"""How kernels are compiled and cached."""

import hashlib
import logging
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba
import platformdirs
from numba.core import caching, event

_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a part of a kernel: inlined, unable to allocate, and not callable from Python."""
    jit = numba.njit(forceinline=True, no_cpython_wrapper=True, _nrt=False, **_OPTIONS)
    return cast(Function, jit(function))


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    compiled = numba.njit(**_OPTIONS)(function)
    chosen = numba.config.CACHE_DIR
    root = Path(chosen or platformdirs.user_cache_dir("pellucid"))
    numba.config.CACHE_DIR = str(root / _stamp())
    with suppress(RuntimeError):  # no folder is writable, so each process compiles
        compiled._cache = _ForgivingCache(function)  # Numba has no public way to choose a cache
    numba.config.CACHE_DIR = chosen
    return cast(Function, compiled)


@cache
def _stamp() -> str:
    """One hash of all the kernels' files, since Numba watches only a kernel's own."""
    sources = (path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    return hashlib.sha256(b"".join(sources)).hexdigest()[:16]


class _ForgivingCache(caching.FunctionCache):
    """A damaged entry or a full disk costs a recompilation, and no more."""

    def load_overload(self, *key: Any) -> Any:
        try:
            return super().load_overload(*key)
        except Exception:  # unpickling damaged bytes can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, *entry: Any) -> None:
        with suppress(Exception):
            super().save_overload(*entry)


class _CompilingNotice(event.Listener):
    said = False

    def on_start(self, started: Any) -> None:
        if not self.said and started.data["dispatcher"].__module__.startswith("pellucid."):
            self.said = True
            logging.getLogger("pellucid").warning(
                "Compiling kernels for this processor; later runs reuse them."
            )

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompilingNotice())

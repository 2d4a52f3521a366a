"""How kernels are compiled and cached."""

import hashlib
import logging
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def inline(function: Function) -> Function:
    """Compile a part of a kernel: inlined, unable to allocate, and not callable from Python."""
    jit = numba.njit(forceinline=True, no_cpython_wrapper=True, _nrt=False, **_OPTIONS)
    return cast(Function, jit(function))


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    compiled = numba.njit(**_OPTIONS)(function)
    chosen = numba.config.CACHE_DIR
    root = Path(chosen or platformdirs.user_cache_dir("pellucid"))
    numba.config.CACHE_DIR = str(root / _stamp(Path(function.__code__.co_filename)))
    with suppress(RuntimeError):  # no folder is writable, so each process compiles
        compiled.enable_caching()
    numba.config.CACHE_DIR = chosen
    return cast(Function, compiled)


@cache
def _stamp(path: Path) -> str:
    """Hash a file with the kernel files it imports, since Numba watches only the file itself."""
    source = path.read_text(encoding="utf-8")
    imports = re.findall(r"^from pellucid\.kernels\.(\w+) import", source, re.MULTILINE)
    stamps = [_stamp(Path(__file__).with_name(f"{name}.py")) for name in imports]
    return hashlib.sha256("".join([source, *stamps]).encode()).hexdigest()[:16]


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

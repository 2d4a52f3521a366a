"""The command line. Modules here import nothing heavy until a command runs."""

import gc
import signal
import sys


def main() -> None:
    gc.set_threshold(200_000)  # imports make many objects and no garbage
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # removes drafts
    from pellucid.cli.app import app

    try:
        app()
    finally:
        gc.freeze()  # nothing is worth collecting on the way out


def import_numba_quickly() -> None:
    """Numba imports SciPy's linear algebra just to look for a BLAS, which no kernel uses."""
    if "scipy.linalg" not in sys.modules:
        sys.modules["scipy.linalg"] = None  # type: ignore[assignment]
        try:
            import numba.np.arraymath  # noqa: F401
        finally:
            del sys.modules["scipy.linalg"]

"""How a command ends when something is wrong: one message, and no traceback."""

import logging
import os
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from pellucid.cli import console

_DASK = "the `dask` extra: pip install 'dask[dataframe,distributed]'"
_ONNX = "the `onnx` extra: pip install onnx onnxruntime"
_EXTRAS = {"dask": _DASK, "distributed": _DASK, "onnx": _ONNX, "onnxruntime": _ONNX}
# The library's messages name arguments; here they are options. Quoted names are the user's own.
_ARGUMENTS = re.compile(
    r"(?<![\w'/])(max_(?:bytes|features|seconds|error)|min_recall|class_weight|false_alarm_rate"
    r"|n_units|batch_size|learning_rate)(?![\w'/])(=?)"
)


class _Notices(logging.Handler):
    """Shows each message once, since a fit on several folds would repeat it."""

    def __init__(self) -> None:
        super().__init__()
        self.said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) not in self.said:
            self.said.add(message)
            console.notice(message)


@contextmanager
def reported() -> Iterator[None]:
    """Turn the library's warnings into notices, and its errors into exit codes."""
    logger, notices = logging.getLogger("pellucid"), _Notices()
    logger.addHandler(notices)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: logger.warning("%s", message)
            yield
        sys.stdout.flush()
    except BrokenPipeError:
        _discard_output()
        raise typer.Exit(141) from None
    except KeyboardInterrupt:
        console.notice("Interrupted.")
        raise typer.Exit(130) from None
    except (ValueError, OSError, MemoryError, ModuleNotFoundError) as error:
        if os.environ.get("PELLUCID_DEBUG"):
            raise
        console.notice(f"Error: {_explain(error)}")
        try:
            sys.stdout.flush()
        except OSError:
            _discard_output()
        raise typer.Exit(2) from None
    finally:
        logger.removeHandler(notices)


def _explain(error: Exception) -> str:
    if isinstance(error, ModuleNotFoundError) and error.name in _EXTRAS:
        return f"This needs {_EXTRAS[error.name]}"
    if isinstance(error, MemoryError):
        return "The machine ran out of memory; try fewer rows or columns."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else f"{error.strerror}."
    return _ARGUMENTS.sub(
        lambda found: f"--{found[1].replace('_', '-')}{' ' * bool(found[2])}", str(error)
    )


def _discard_output() -> None:
    """Keep Python from trying standard output again as it exits."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())

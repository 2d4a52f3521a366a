"""How a command ends when something is wrong: one message, and no traceback."""

import logging
import os
import re
import sys
import warnings
from collections.abc import Callable

from cyclopts import CycloptsError

from pellucid.cli import console
from pellucid.errors import reword

_DASK = "the `dask` extra: pip install 'dask[dataframe,distributed]'"
_ONNX = "the `onnx` extra: pip install onnx onnxruntime"
_EXTRAS = {"dask": _DASK, "distributed": _DASK, "onnx": _ONNX, "onnxruntime": _ONNX}
_ARGUMENTS = re.compile(  # that messages name without marks. Quoted names are the user's own.
    r"(?<![\w'/`])(max_(?:bytes|features|seconds|error)|min_recall|class_weight|false_alarm_rate"
    r"|n_units|batch_size|learning_rate)(?![\w'/])(=?)"
)
_OPTIONS = {"groups": "group", "random_state": "seed", "n_jobs": "jobs", "max_iter": "epochs"}
_OPTIONS |= {"hidden_layer_sizes": "hidden", "monotonic_cst": "rising or --falling"}
_NOT_OPTIONS = ("fit", "predict", "evaluate", "rules", "export", "verify", "dask", "onnx")


def worded(message: str) -> str:
    """The library names its keyword arguments; here they are options."""
    message = _ARGUMENTS.sub(lambda x: _option(x[1]) + (" " if x[2] else ""), message)
    return reword(message, _option_with_value)


def _option(name: str) -> str:
    return "--" + _OPTIONS.get(name, name).replace("_", "-")


def _option_with_value(name: str, value: str | None) -> str | None:
    if name in _NOT_OPTIONS:
        return None
    if value == "False":
        return "--shuffled" if name == "ordered" else _option(f"no_{name}")
    if value in (None, "True"):
        return _option(name)
    if value and value.startswith("["):
        items = re.findall(r"""'[^']*'|"[^"]*"|[^\s,\[\]]+""", value)
        return " ".join(str(_option_with_value(name, item)) for item in items)
    bare = re.fullmatch(r"'([\w.+-]+)'", value or "")
    return f"{_option(name)} {bare[1] if bare else value}"


class _Notices(logging.Handler):
    """Shows each message once, since a fit on several folds would repeat it."""

    def __init__(self) -> None:
        super().__init__()
        self.said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) not in self.said:
            self.said.add(message)
            console.notice(worded(message))


def reported(command: Callable[[], int | None]) -> int:
    """Run a command. The library's warnings become notices, and its errors an exit code."""
    logger, notices = logging.getLogger("pellucid"), _Notices()
    logger.addHandler(notices)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: logger.warning("%s", message)
            code = command()
        sys.stdout.flush()
        return code or 0
    except BrokenPipeError:
        _discard_output()
        return 141
    except KeyboardInterrupt:
        console.notice("Interrupted.")
        return 130
    except (CycloptsError, ValueError, OSError, MemoryError, ModuleNotFoundError) as error:
        if os.environ.get("PELLUCID_DEBUG"):
            raise
        console.notice(f"Error: {_explain(error)}")
        try:
            sys.stdout.flush()
        except OSError:
            _discard_output()
        return 2
    finally:
        logger.removeHandler(notices)


def _explain(error: Exception) -> str:
    if isinstance(error, CycloptsError):
        return f"{error} --help lists the options."
    if isinstance(error, ModuleNotFoundError) and error.name in _EXTRAS:
        return f"This needs {_EXTRAS[error.name]}"
    if isinstance(error, MemoryError):
        return "The machine ran out of memory; try fewer rows or columns."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else f"{error.strerror}."
    return worded(str(error))


def _discard_output() -> None:
    """Keep Python from trying standard output again as it exits."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())

"""Writing CSV that a spreadsheet shows as it is, and that a terminal does not act on."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import polars as pl

from pellucid.files import replacing

_FORMULA = r"^\s*[=+\-@＝＋－＠]|^[\t\r]"
_HARMLESS = r"^[+-](\d*[.,]?\d+([eE][+-]?\d+)?)?$"  # a signed number, or a sign alone
_CONTROLS = [chr(code) for code in (*range(32), *range(127, 160), *range(0x202A, 0x202F))]


@contextmanager
def csv_writer(path: Path | None) -> Iterator[Callable[[pl.DataFrame], None]]:
    """Yield a function that adds a frame's rows to `path`, or to standard output."""
    sys.stdout.flush()
    with replacing(path) if path else nullcontext(sys.stdout.buffer) as stream:
        started, terminal = False, stream.isatty()

        def write(frame: pl.DataFrame) -> None:
            nonlocal started
            if not started:
                started = True
                write(pl.DataFrame([frame.columns], orient="row"))
            texts = pl.col(pl.String, pl.Categorical, pl.Enum).cast(pl.String)
            safe = frame.with_columns(_inert(texts, terminal))
            stream.write(safe.write_csv(include_header=False).encode())

        yield write


def _inert(text: pl.Expr, terminal: bool) -> pl.Expr:
    if terminal:
        text = text.str.replace_many(_CONTROLS, [ascii(control)[1:-1] for control in _CONTROLS])
    formula = text.str.contains(_FORMULA) & ~text.str.contains(_HARMLESS)
    return pl.when(formula).then(text.str.replace("^", "'")).otherwise(text)

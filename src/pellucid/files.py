"""Writing a file so that a failure leaves the earlier one whole."""

import csv
import errno
import os
import re
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple

_ROWS_CHECKED = 5  # of a table that may be an earlier output
_WRITE_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EACCES, errno.EROFS)


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a stream whose content takes the place of `path` only if the block completes."""
    if Path(path).exists() and not Path(path).is_file():  # a pipe or a device cannot be replaced
        with Path(path).open("wb") as stream:
            yield stream
        return
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"The folder {Path(path).parent} does not exist; create it first.")
    draft = target.with_name(f".pellucid-{secrets.token_hex(6)}.part")
    try:
        with draft.open("xb") as stream:
            if target.exists():
                shutil.copymode(target, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    except OSError as error:
        if error.errno in _WRITE_FAULTS and error.filename in (None, str(draft)):
            error.filename = str(path)
        raise
    finally:
        draft.unlink(missing_ok=True)


def check_output(path: Path | None, *inputs: Path | None) -> None:
    """Refuse, before any work, an output that cannot be written or that would destroy an input."""
    if path is None:
        return
    if path.is_dir():
        raise ValueError(f"{path} is a folder; give the output a file's name.")
    if not path.resolve().parent.is_dir():
        raise FileNotFoundError(f"The folder {path.parent} does not exist; create it first.")
    if not os.access(path if path.exists() else path.resolve().parent, os.W_OK):
        raise PermissionError(f"{path} cannot be written; give the output another place.")
    for source in filter(None, inputs):
        linked = path.is_file() and source.is_file() and path.samefile(source)
        if linked or path.resolve() == source.resolve():
            raise ValueError(f"{path} is both read and written; give the output another name.")


class Form(NamedTuple):
    """A kind of output, and a test of whether a file's first text is one."""

    name: str
    matches: Callable[[str], object]


MODEL = Form("a model file", re.compile(r'\{\s*"format":\s*"pellucid-model",\s*"version"').match)
REPORT = Form(
    "a report",
    re.compile(
        r"(?s)<!doctype html>.{0,1000}<title>[^<]*: report on model [0-9a-f]{12}</title>"
    ).match,
)


def table_form(name: str, header: str, kept: Callable[[str], bool] = lambda _: False) -> Form:
    """A CSV file whose header, without the columns that are `kept`, fits a pattern."""

    def matches(text: str) -> bool:
        try:
            names, *rows = csv.reader(text.splitlines(keepends=True))
        except csv.Error:
            return False
        even = all(len(row) == len(names) for row in rows[:_ROWS_CHECKED])
        own = [name for name in names if not kept(name)]
        return even and bool(re.fullmatch(header, ",".join(own), re.DOTALL))

    return Form(name, matches)


def check_earlier(path: Path | None, form: Form) -> None:
    """Refuse to replace a file, unless it is empty or is an earlier output of this form."""
    if path and path.is_file():
        with path.open(encoding="utf-8-sig", errors="replace") as stream:
            start = stream.read(2**22).lstrip()
        if start and not form.matches(start):
            raise ValueError(
                f"{path} exists and is not {form.name}; delete it, or give another name."
            )

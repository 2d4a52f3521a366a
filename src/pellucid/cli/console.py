"""Results go to standard output, and notices and progress to standard error, as plain text."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from pellucid.text import aligned
from pellucid.text import plain as plain

_QUIET_SECONDS = 5.0  # between lines of progress in a log


def percent(share: float) -> str:
    """Never rounded up to 100%."""
    return "100%" if share > 1 - 1e-12 else f"{min(share, 0.999):.1%}"


def _lines(text: str) -> str:
    return "\n".join(map(plain, text.split("\n")))


def say(text: str = "") -> None:
    print(_lines(text))


def notice(text: str) -> None:
    print(_lines(text), file=sys.stderr)


def say_json(content: Any) -> None:
    import json

    import msgspec

    compact = msgspec.json.encode(content, enc_hook=lambda array: array.tolist())  # NaN is null
    print(json.dumps(json.loads(compact), indent=2))  # in ASCII, so that no terminal acts on it


def say_table(
    header: Sequence[str] | None, rows: Iterable[Sequence[object]], left: int = 1
) -> None:
    """Aligned columns, the first `left` of them flush left. No cell is cut or wrapped."""
    for line in aligned([header, *rows] if header else rows, left):
        print(line)


@contextmanager
def progress(title: str) -> Iterator[Callable[[str], None]]:
    """Yield a function that shows a line of progress: live on a terminal, now and then in a log."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.text import Text

        with Console(stderr=True).status(Text(plain(title))) as status:
            yield lambda line: status.update(Text(plain(f"{title}: {line}")))
        return
    last = time.monotonic()

    def report(line: str) -> None:
        nonlocal last
        if time.monotonic() - last > _QUIET_SECONDS:
            last = time.monotonic()
            notice(f"{title}: {line}")

    yield report

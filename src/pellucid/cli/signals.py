"""The options for recordings, and their lines in a summary."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from pellucid.cli.options import panel
from pellucid.text import counted

if TYPE_CHECKING:
    from pellucid.network.signals.stage import Signals
    from pellucid.network.signals.training import Recordings

_SHOWN_FEATURES = 4


@panel("Recordings")
@dataclass(frozen=True)
class Sampling:
    window: Annotated[str | None, Parameter(metavar="N|auto|whole")] = None
    """Learn from windows of this many samples, or from whole recordings."""
    hop: int | None = None
    """The samples from one window's start to the next; half a window by default."""
    rate: Annotated[float | None, Parameter(metavar="HZ")] = None
    """Samples a second. By default, the timestamps give it."""
    recording: Annotated[str | None, Parameter(metavar="COLUMN")] = None
    """The column that says which recording each sample is from."""
    time: Annotated[str | None, Parameter(metavar="COLUMN")] = None
    """The column of timestamps, if its name does not show it."""

    def arguments(self) -> dict[str, Any]:
        """Keywords for `evaluate.recordings.read_data`."""
        window = self.window
        if window is not None and not window.isdecimal() and window not in ("auto", "whole"):
            raise ValueError(f"`window` takes a number of samples, auto or whole, not {window!r}.")
        return vars(self) | {"window": int(window) if window and window.isdecimal() else window}


def summary_lines(found: Recordings, signals: Signals) -> list[tuple[str, str]]:
    """Headings and text that say what was read, and what was chosen."""
    from pellucid.tables.table import listed

    rate = f" at {signals.rate:g} Hz" if signals.rate else ", at no known rate (--rate gives one)"
    count = len(set(found.X.recordings if found.X.recordings is not None else ()))
    channels = listed(signals.channel_names)
    lines = [("Read", f"{counted(count, 'recording')} of {channels}{rate}")]
    if signals.whole:
        low, high = found.X.lengths.min(), found.X.lengths.max()
        size = f"{low:,} to {high:,}" if low < high else f"{low:,}"
        lines.append(("Windows", f"{counted(found.rows, 'whole episode')} of {size} samples"))
    else:
        seconds = f" ({signals.window / signals.rate:.3g} s)" if signals.rate else ""
        size = f"{signals.window:,} samples{seconds}, one every {signals.hop:,}"
        lines.append(("Windows", f"{found.rows:,} of {size}"))
    if found.task:
        source = listed(found.targets) if found.layout.targets else "The folders' or files' names"
        holds = f"the classes {listed(sorted(found.classes))}" if found.classes else "a quantity"
        lines.append(("Target", f"{source}, as {holds} (--target or --task changes that)"))
    names = signals.names
    rest = f"; and {len(names) - _SHOWN_FEATURES} more" if names[_SHOWN_FEATURES:] else ""
    return [*lines, ("Features", "; ".join(names[:_SHOWN_FEATURES]) + rest)]

"""The report's plots, each as the data URI of an SVG image.

No text of the user's enters a plot: names, labels and legends are set in the page around it.
"""

import base64
import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.colors import LinearSegmentedColormap, LogNorm, to_rgba
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from pellucid.explain.report.colours import ACCENT, DESIGNS, GREY, INK, RAMP, WARM
from pellucid.explain.report.effects import Effect
from pellucid.explain.wording import number
from pellucid.network.layers import Array
from pellucid.network.record import Risk, Score, Trial
from pellucid.network.uncertainty import wilson

FONTS = "'Segoe UI', Lato, 'Helvetica Neue', Roboto, Arial, sans-serif"
_DIGIT, _TITLE = 0.085, 0.32  # inches across a digit, and across the title of an axis
_DASHED: dict[str, Any] = {"lw": 0.9, "ls": (0, (4, 3))}
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "pellucid",
    "font.sans-serif": ["DejaVu Sans"],
    "font.size": 9.5,
    "text.color": INK,
    "axes.edgecolor": "#b7c1ca",
    "axes.labelcolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#edf0f3",
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "legend.frameon": False,
}


@contextmanager
def report_style() -> Iterator[None]:
    """Every plot is drawn inside this, so that the user's own settings cannot change a report."""
    with matplotlib.style.context(_STYLE, after_reset=True):
        yield


def _image(figure: Figure) -> str:
    _make_room(figure)
    text = io.StringIO()
    blank = dict.fromkeys(("Date", "Creator", "Format", "Type"))
    figure.savefig(text, format="svg", metadata=blank, transparent=True)
    svg = text.getvalue().replace("'DejaVu Sans', sans-serif", FONTS)
    return (
        "data:image/svg+xml;base64," + base64.b64encode(svg[svg.index("<svg") :].encode()).decode()
    )


def _make_room(figure: Figure) -> None:
    """Move the plots right, and thin their ticks, until the longest numbers fit."""
    plots, width = [axes for axes in figure.axes if axes.axison], figure.get_figwidth()
    if not plots:
        return
    left = (_TITLE if plots[0].get_ylabel() else 0.1) + _longest_label(plots[0].yaxis)
    across = _longest_label(plots[-1].xaxis)
    for axes in plots:
        box = axes.get_position()
        start, stop = max(box.x0, left / width), min(box.x1, 1 - across / 2 / width)
        axes.set_position((start, box.y0, stop - start, box.height))
        if isinstance(ticks := axes.xaxis.get_major_locator(), MaxNLocator):
            ticks.set_params(nbins=int(np.clip((stop - start) * width / (across + 0.2), 2, 6)))


def _longest_label(axis: Any) -> float:
    """In inches."""
    labels = axis.get_major_formatter().format_ticks(axis.get_majorticklocs())
    return _DIGIT * max(map(len, labels), default=0)


def _panel(xlabel: str, ylabel: str, height: float = 3.3) -> tuple[Figure, Any]:
    figure = Figure((4.5, height))
    axes = figure.add_axes((0.165, 0.48 / height, 0.8, 1 - 0.58 / height))
    axes.set(xlabel=xlabel, ylabel=ylabel)
    _numbers(axes.xaxis)
    _numbers(axes.yaxis)
    return figure, axes


def _numbers(axis: Any, count: int = 5, percent: bool = False) -> None:
    axis.set_major_locator(MaxNLocator(count, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(
        FuncFormatter(lambda x, _: f"{100 * x:.4g}%" if percent else number(x, 7))
    )


def calibration(bands: dict[str, Sequence[tuple[int, float, float]]]) -> str:
    """By colour: each band's rows, their mean probability and the share that came true."""
    figure, axes = _panel("Probability that the model gave", "Share that came true")
    for colour, own in bands.items():
        rows, stated, observed = np.array(own).T
        low, high = np.array([wilson(*band) for band in zip(observed, rows, strict=True)]).T
        axes.vlines(stated, low, high, color=colour, lw=1.2, alpha=0.4 / len(bands) ** 0.5)
        axes.scatter(stated, observed, 12 + 130 * np.sqrt(rows / rows.sum()), colour, lw=0)
    shares = np.concatenate([np.array(own)[:, 1:] for own in bands.values()])
    start, stop = np.clip([shares.min() - 0.05, 1.2 * shares.max() + 0.01], 0, 1)
    axes.plot([start, stop], [start, stop], color=GREY, **_DASHED)
    return _shares_image(figure, axes, start, stop)


def roc(risks: dict[str, Risk], decisions: dict[str, tuple[float, float]]) -> str:
    """By colour: each class's curve, and the false alarms and recall of the model's decision."""
    figure, axes = _panel("False alarms, of the other rows", "Found (recall)")
    axes.plot([0, 1], [0, 1], color=GREY, **_DASHED)
    for colour, risk in risks.items():
        false_alarms, found = np.r_[0, risk.false_alarms], np.r_[0, risk.found]
        axes.plot(false_alarms / risk.others, found / risk.rows, color=colour, lw=1.7)
        axes.plot(*decisions[colour], "o", color=colour, ms=7, mec="white")
    return _shares_image(figure, axes, 0, 1)


def precision_recall(risks: dict[str, Risk]) -> str:
    figure, axes = _panel("Found (recall)", "Flags that are right (precision)")
    for colour, risk in risks.items():
        flagged = np.add(risk.found, risk.false_alarms)
        found, flagged = np.array(risk.found)[flagged > 0], flagged[flagged > 0]
        precision = found / flagged
        recall = np.r_[0, found] / risk.rows
        axes.step(recall, np.r_[precision[0], precision], color=colour, lw=1.7, where="pre")
        axes.axhline(risk.rows / (risk.rows + risk.others), color=colour, **_DASHED)
    return _shares_image(figure, axes, 0, 1)


def _shares_image(figure: Figure, axes: Any, start: float, stop: float) -> str:
    limits = start - 0.025 * (stop - start), stop + 0.025 * (stop - start)
    axes.set(xlim=limits, ylim=limits)
    _numbers(axes.xaxis, 6, percent=True)
    _numbers(axes.yaxis, 6, percent=True)
    return _image(figure)


def sizes(trials: Sequence[Trial], metric: str) -> str:
    figure, axes = _panel("Size in bytes", "Accuracy" if metric == "accuracy" else "R²")
    for k, family in enumerate(dict.fromkeys(trial.family for trial in trials)):
        own = sorted((t.size_bytes, t.score) for t in trials if t.family == family)
        axes.plot(*zip(*own, strict=True), "o-", color=DESIGNS[k % len(DESIGNS)], ms=4, lw=1.4)
    for trial in trials:
        if trial.chosen:
            axes.plot(trial.size_bytes, trial.score, "o", ms=13, mfc="none", mec=INK, mew=1.4)
    low, high = min(t.size_bytes for t in trials) / 1.3, max(t.size_bytes for t in trials) * 1.3
    steps = (1, 1.5, 2, 3, 5, 7) if high < 8 * low else (1, 2, 5) if high < 100 * low else (1,)
    ticks = [x for power in range(10) for step in steps if low <= (x := step * 10**power) <= high]
    axes.set(xscale="log", xlim=(max(low, 1), max(high, 2)))
    axes.set_xticks(ticks, map(number, ticks))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.margins(y=0.12)
    if axes.get_ylim()[1] > 1:
        axes.set_ylim(top=1 + 0.04 * (1 - axes.get_ylim()[0]))
    _numbers(axes.yaxis, percent=metric == "accuracy")
    return _image(figure)


def confusion(score: Score) -> str:
    """A matrix too large for a table, as a picture."""
    counts = np.array(score.confusion)
    figure = Figure((5, 5))
    axes = figure.add_axes((0.06, 0.01, 0.93, 0.93), xticks=[], yticks=[], ylabel="Truth")
    axes.set_title("The model's answer", color=GREY, size="medium")
    axes.spines[:].set_visible(True)
    pixels = np.where(np.eye(len(counts), dtype=bool)[..., None], to_rgba(ACCENT), to_rgba(WARM))
    shares = counts / counts.sum(1, keepdims=True).clip(1)
    pixels[..., 3] = (counts > 0) * (0.25 + 0.75 * np.sqrt(shares))
    axes.imshow(pixels, interpolation="none")
    return _image(figure)


def _plane() -> tuple[Figure, Any]:
    figure = Figure((9, 5))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, 1), ylim=(0, 1))
    axes.set_axis_off()
    return figure, axes


def class_map(places: Array, colours: Array, wrong: Array) -> str:
    """Dots in the unit square, with crosses for the `wrong` ones."""
    figure, axes = _plane()
    axes.scatter(*places[~wrong].T, 30, colours[~wrong], alpha=0.6, lw=0)
    axes.scatter(*places[wrong].T, 30, colours[wrong], marker="x", lw=1.6)
    return _image(figure)


def quantity_map(places: Array, truth: Array) -> str:
    """Dots in the unit square, shaded by the rank of their value."""
    figure, axes = _plane()
    ramp = LinearSegmentedColormap.from_list("", RAMP)
    axes.scatter(*places.T, 30, np.sort(truth).searchsorted(truth), cmap=ramp, lw=0)
    return _image(figure)


def fit(truth: Array, answers: Array) -> str:
    """Rows are counted in cells, so that none can be read off."""
    figure, axes = _panel("Predicted", "Actual")
    low, high = _span(np.concatenate([truth, answers]))
    shades = LinearSegmentedColormap.from_list("", ("#b9dbe2", ACCENT, "#08313c"))
    across = int(np.clip(len(truth) ** 0.5, 14, 36))
    extent = (low, high, low, high)
    axes.hexbin(
        answers,
        truth,
        gridsize=across,
        extent=extent,
        mincnt=1,
        cmap=shades,
        norm=LogNorm(),
        lw=0.2,
    )
    axes.plot([low, high], [low, high], color=WARM, **_DASHED)
    axes.set(xlim=(low, high), ylim=(low, high))
    return _image(figure)


def errors(truth: Array, answers: Array) -> str:
    """The median error, and the ranges that hold half and nine tenths of rows, along the range."""
    figure, axes = _panel("Predicted", "Error (predicted − actual)")
    bands = np.array_split(np.argsort(answers), np.clip(len(truth) // 25, 1, 12))
    x = np.array([np.median(answers[band]) for band in bands])
    levels = (0.05, 0.25, 0.5, 0.75, 0.95)
    spread = np.array([np.quantile(answers[band] - truth[band], levels) for band in bands]).T
    if len(bands) == 1:
        x, spread = np.array(_span(answers)), spread.repeat(2, 1)
    axes.fill_between(x, spread[0], spread[4], color=ACCENT, alpha=0.14, lw=0)
    axes.fill_between(x, spread[1], spread[3], color=ACCENT, alpha=0.25, lw=0)
    axes.plot(x, spread[2], color=ACCENT, lw=1.6)
    axes.axhline(0, color=WARM, **_DASHED)
    return _image(figure)


def _span(values: Array) -> tuple[float, float]:
    low, high = float(values.min()), float(values.max())
    pad = 0.04 * ((high - low) or abs(high) or 1.0)
    return low - pad, high + pad


def effect(shown: Effect, colours: dict[int, str], classifies: bool) -> str:
    """The mean answer above, and below it the column's input curve if it has one."""
    figure = Figure((3, 2.5))
    base = 0.1 if shown.curve is None else 0.38
    top = figure.add_axes((0.2, base, 0.75, 0.97 - base))
    for k, line in shown.lines.items():
        top.plot(shown.places, line, color=colours[k], lw=1.7)
    _numbers(top.yaxis, 4, percent=classifies)
    top.set_ylim(shown.limits)
    if shown.curve is not None:
        bottom = figure.add_axes((0.2, 0.1, 0.75, 0.2), yticks=[])
        bottom.plot(*shown.curve, color=GREY, lw=1.3)
        bottom.margins(y=0.12)
        bottom.set_ylabel("Input\ncurve", rotation=0, ha="right", va="center")
    for axes in figure.axes:
        last = axes is figure.axes[-1]
        axes.set_xticks(list(shown.ticks), [x if last else "" for x in shown.ticks.values()])
        axes.set_xlim(shown.places[0], shown.places[-1])
    return _image(figure)


def windows(typical: dict[str, Array], rate: float | None) -> str:
    """By colour, one window above another, all on one scale."""
    figure, axes = _panel("Seconds" if rate else "Samples", "")
    centred = [samples - np.nanmean(samples) for samples in typical.values()]
    pitch = 2 * max(np.nanmax(np.abs(samples)) for samples in centred) or 1
    for k, (colour, samples) in enumerate(zip(typical, centred, strict=True)):
        axes.plot(np.arange(len(samples)) / (rate or 1), samples / pitch - k, color=colour, lw=0.8)
    _, bottom, _, height = axes.get_position().bounds
    axes.set(yticks=[], xmargin=0, position=(0.03, bottom, 0.93, height))
    return _image(figure)


def spectra(
    frequencies: Array,
    powers: dict[str, Array],
    bands: Sequence[tuple[float, float]],
    rate: float | None,
) -> str:
    """By colour, over shaded bands that are numbered from 1."""
    figure, axes = _panel("Hertz" if rate else "Cycles a sample", "Power in dB")
    for colour, power in powers.items():
        axes.plot(frequencies, power, color=colour, lw=1.2)
    for k, (low, high) in enumerate(bands):
        axes.axvspan(low, high, color=GREY, alpha=0.16, lw=0)
        place = (low + high) / 2, 0.97 - 0.055 * (k % 4)  # staggered, as bands may be close
        axes.annotate(
            str(k + 1), place, xycoords=("data", "axes fraction"), ha="center", va="center"
        )
    axes.set(xlim=(0, (rate or 1) / 2), ymargin=0.12)
    return _image(figure)


def trend(positions: Array, novelty: Array, colours: Array) -> str:
    """Each row's novelty, in the table's order."""
    figure, axes = _panel("Row", "Novelty", 2.6)
    figure.set_figwidth(7)
    _, bottom, _, height = axes.get_position().bounds
    axes.set(yscale="log", position=(0.1, bottom, 0.88, height))
    axes.scatter(positions + 1, novelty.clip(0.01), 9, colours, alpha=0.7, lw=0)
    axes.axhline(1, color=INK, **_DASHED)
    axes.yaxis.set_major_formatter(FuncFormatter(lambda x, _: number(x)))
    narrow = novelty.max() < 300 * max(novelty.min(), 0.01)
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if narrow else (1,)))
    axes.yaxis.set_minor_locator(NullLocator())
    return _image(figure)

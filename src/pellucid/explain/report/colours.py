"""The colours that the page and its plots share."""

import colorsys

import numpy as np

from pellucid.network.model import Model

INK, GREY, ACCENT, WARM = "#1c2733", "#5d6b79", "#0f6e84", "#c4501b"
RAMP = ("#f2c94c", "#4fb39a", "#1f6fa8", "#33235c")  # for a quantity, from low to high
DESIGNS = (ACCENT, "#c9a227", GREY, WARM)  # for the families of networks that a fit tries
# These stay apart under the common kinds of colour blindness.
DISTINCT = ("#1f77b4", "#e07b16", "#12977a", "#c2549b", "#5b4a9e", "#56b4e9", "#8a6116")


def palette(model: Model) -> list[str]:
    """Each class's or target's colour. The commonest class is the calm blue."""
    sizes = np.array(model.record.class_rows or [0] * model.head.width)
    return [_nth(rank) for rank in np.argsort(np.argsort(-sizes, kind="stable")).tolist()]


def shades(model: Model, outputs: list[int]) -> dict[int, str]:
    """Colours that tell a few classes apart. Among many classes, their own are too alike."""
    own = palette(model)
    if len(own) > len(DISTINCT):
        return dict(zip(outputs, DISTINCT, strict=False))
    return {k: own[k] for k in outputs}


def _nth(k: int) -> str:
    if k < len(DISTINCT):
        return DISTINCT[k]
    rgb = colorsys.hls_to_rgb(k * 0.382 % 1, (0.34, 0.42, 0.5)[k % 3], 0.5)
    return "#" + bytes(round(255 * x) for x in rgb).hex()

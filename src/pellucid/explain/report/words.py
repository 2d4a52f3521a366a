"""Figures and cells as the report spells them."""

import math
import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from pellucid.explain import wording
from pellucid.network.record import Score
from pellucid.network.schema.column import Column
from pellucid.text import percent

_LEAST_HEAD = 6  # characters kept of the start of a name


def figure(value: float, score: Score) -> str:
    """A value on the scale of this score's metric."""
    return percent(value) if score.metric == "accuracy" else decimal(value)


def decimal(value: float) -> str:
    """Three places, or more where those would round it up to one."""
    places = 3 if value >= 1 or value < 0.999 else 2 + int(-math.log10(1 - value))
    return f"{value:z.{places}f}".replace("-", "−") if places <= 7 else ">0.999999"


def short_labels(names: Sequence[object], width: int) -> list[str]:
    """Names cut to `width`. Those that begin alike keep the part where they differ."""

    def cut(text: str, room: int) -> str:
        return text if len(text) <= room else text[: room - 1] + "…"

    texts, alike = list(map(str, names)), defaultdict(list)
    for text in texts:
        alike[cut(text, width)].append(text)
    labels = []
    for text in texts:
        group = alike[cut(text, width)]
        if len(group) > 1:
            shared = os.path.commonprefix(group)  # noqa: RUF071 (these are not paths)
            start = len(shared) - len(re.split(r"[\W_]", shared[-width // 3 :])[-1])
            tail = cut(text[start:], width - _LEAST_HEAD)
            text = cut(text, width - len(tail)) + tail
        labels.append(cut(text, width))
    times = Counter(labels)
    return [x if times[x] == 1 else f"{cut(x, width - 4)} #{k + 1}" for k, x in enumerate(labels)]


def is_code(label: object) -> bool:
    """Whether a class's label would be mistaken for a count."""
    return wording.class_text(label) != str(label)


def cell(column: Column, value: float, spread: float = 0.0) -> str:
    """One of `Model.values` in its column's terms, rounded if a `spread` is to be resolved."""
    raw = wording.cell(column, np.float32(value))
    if isinstance(raw, float):
        return wording.rounded(raw, spread / column.scale)
    return raw if isinstance(raw, str) else "missing" if raw is None else str(raw).lower()

"""Moving a classifier's decision away from its likeliest class, with its probabilities unchanged.

A class's *lean* is what the decision adds to its log probability. It is the negative of the head's
correction. Recalls are met on pooled held-out rows. Networks differ in their least probabilities,
so the saved one takes over that cut-off's share of false alarms, not its number.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from scipy.special import bdtr, expit, logit

from pellucid.errors import setting
from pellucid.learn.data import Data
from pellucid.network.cards import is_scorecard, shift_cards
from pellucid.network.graph import Network
from pellucid.network.layers import Array, Dense, Distance, GroupMinimum
from pellucid.network.model import Model
from pellucid.network.packed import network_bytes, snap
from pellucid.network.record import Recall
from pellucid.network.scoring import Predictions
from pellucid.network.uncertainty import STAND_IN_INFLATION, wilson

SURE_LEAD = math.log(2)  # an answer is `unsure` unless its logit leads the next by this much
_RISK = 0.2  # that the recall on new rows falls short, although the held-out rows met it
_ROUNDS = 200
_CLEARANCE = 4e-3  # in logits, so that rounding cannot lose the row at the cut-off

_Demand = tuple[int, Array, int]  # a class, some rows' logits, and how many may get another answer


@dataclass(frozen=True, eq=False)
class Decision:
    """What the user says that mistakes cost, by class index."""

    min_recall: Mapping[int, float] = field(default_factory=dict)
    threshold: Mapping[int, float] = field(default_factory=dict)
    class_weights: Array | None = None  # the factors that the rows' weights include


class Met(NamedTuple):
    """Held-out predictions at the cut-off that meets the recalls, and what that bought and cost."""

    predictions: Predictions
    recalls: tuple[Recall, ...]
    accuracy_before: float
    moved: tuple[int, ...]  # the classes that needed a lean


def with_thresholds(model: Model, threshold: Mapping[int, float], max_bytes: int | None) -> Model:
    """Each of these classes wins from its probability on, against the likeliest of the others."""
    lean = model.classes.lean
    others = np.delete(lean, list(threshold)).max()
    extra = np.zeros(len(lean))
    for k, cutoff in threshold.items():
        extra[k] = others - logit(cutoff) - lean[k]
    return _leaning(model, extra, list(threshold), max_bytes, np.rint)


def meet_recalls(held: Predictions, logits: Array, wanted: Mapping[int, float]) -> Met:
    """Choose one cut-off on pooled held-out rows, whose answers so far follow their `logits`.

    It leaves room for chance, unless several classes leave each other none.
    """
    own = {k: logits[held.truth == k] for k in wanted}
    for misses in (_safe_misses, _misses):
        demands = [(k, x, max(0, misses(len(x), wanted[k]))) for k, x in own.items()]
        if (extra := _least_lean(demands, logits.shape[1])) is not None:
            break
    else:
        raise _conflict()
    logits = logits + extra
    after = held._replace(answers=logits.argmax(1))
    if held.flagged is not None:
        top = np.partition(logits, -2, axis=1)
        after = after._replace(flagged=held.flagged | (top[:, -1] - top[:, -2] < SURE_LEAD))
    recalls = tuple(_recall(held, after.answers, k, share) for k, share in wanted.items())
    before = float(np.mean(held.truth == held.answers))
    return Met(after, recalls, before, tuple(np.flatnonzero(extra).tolist()))


def with_recalls(model: Model, data: Data, met: Met, max_bytes: int | None) -> Model:
    """The model at the cut-off that `met` found. It meets each recall on its own rows as well."""
    logits = model.classes.sharpness * model.network.outputs(data.values)
    truth, answers = met.predictions.truth, met.predictions.answers
    recalls: list[_Demand] = []
    alarms: list[_Demand] = []
    for recall in met.recalls:
        k = recall.answer
        own, others = logits[data.target == k], logits[data.target != k]
        recalls.append((k, own, _misses(len(own), recall.wanted)))
        if k in met.moved:
            share = np.sum((answers == k) & (truth != k)) / max(1, np.sum(truth != k))
            alarms.append((k, others, len(others) - max(1, round(share * len(others)))))
    for demands in (recalls + alarms, recalls):
        if (extra := _least_lean(demands, logits.shape[1])) is not None:
            break
    else:
        raise _conflict()
    model = _leaning(model, extra, [x.answer for x in met.recalls], max_bytes, np.ceil)
    record = replace(model.record, recalls=met.recalls, accuracy_before=met.accuracy_before)
    return replace(model, record=record)


def recall_notes(recalls: Sequence[Recall], labels: Sequence[object], held_out: bool) -> list[str]:
    """A line for each recall that its rows cannot vouch for."""
    if recalls and not held_out:
        return [f"{setting('min_recall')} was met on training rows alone; new rows may fall short."]
    return [
        f"Only {x.rows} held-out rows are {labels[x.answer]!r}: too few to vouch for a recall of "
        f"{100 * x.wanted:g}% on new rows."
        for x in recalls
        if _safe_misses(x.rows, x.wanted) < 0
    ]


def cutoffs(lean: Array, classes: Sequence[int]) -> tuple[tuple[int, float], ...]:
    """The probability from which each of these classes wins against the likeliest other."""
    rest = np.delete(lean, classes)
    return tuple(
        (k, float(expit((rest if len(rest) else np.delete(lean, k)).max() - lean[k])))
        for k in classes
    )


def _conflict() -> ValueError:
    return ValueError(
        f"No shift of this model's decision meets every {setting('min_recall')} at once, because "
        "those classes are mistaken for each other; lower one of them."
    )


def _safe_misses(n_rows: int, share: float) -> int:
    """The most misses in `n_rows` that still vouch for a recall of `share`; -1 if none would."""
    return int((bdtr(np.arange(n_rows + 1), n_rows, 1 - share) <= _RISK).sum()) - 1


def _misses(n_rows: int, share: float) -> int:
    return int(n_rows * (1 - share) + 1e-9)


def _least_lean(demands: list[_Demand], n_classes: int) -> Array | None:
    """The least to add to each class's logits that meets every demand, if anything does."""
    extra = np.zeros(n_classes)
    for _ in range(_ROUNDS):
        before = extra.copy()
        for k, logits, misses in demands:
            if misses < len(logits):
                lags = np.delete(logits + extra, k, axis=1).max(1) - logits[:, k]
                extra[k] = max(extra[k], np.partition(lags, -1 - misses)[-1 - misses] + _CLEARANCE)
        if (extra == before).all():
            return extra
    return None


def _recall(before: Predictions, answers: Array, k: int, wanted: float) -> Recall:
    own = before.truth == k
    rows = int(own.sum())
    hits_before, hits = (int(np.sum(own & (x == k))) for x in (before.answers, answers))
    return Recall(
        answer=k,
        wanted=wanted,
        rows=rows,
        recall_before=hits_before / max(1, rows),
        recall=hits / max(1, rows),
        precision_before=hits_before / max(1, int(np.sum(before.answers == k))),
        precision=hits / max(1, int(np.sum(answers == k))),
        interval=wilson(hits / rows, rows / STAND_IN_INFLATION) if rows else None,
        confidence=float(1 - bdtr(rows - hits, rows, 1 - wanted)),
    )


def _leaning(
    model: Model, extra: Array, classes: list[int], max_bytes: int | None, whole: np.ufunc
) -> Model:
    """Add to each class's lean. A scorecard moves by points, which `whole` rounds."""
    head, network = model.classes, model.network
    if extra.any():
        shifts = extra / head.sharpness
        if is_scorecard(network):
            network = shift_cards(network, shifts := whole(shifts))
        else:
            network = _shifted(network, shifts, _CLEARANCE / 2 / head.sharpness)
        head = replace(head, correction=tuple((-head.lean - head.sharpness * shifts).tolist()))
        if max_bytes is not None and (size := network_bytes(network)) > max_bytes:
            raise ValueError(
                f"Moving the cut-off takes this model to {size} bytes, past "
                f"{setting('max_bytes', max_bytes)}; allow that many."
            )
    chosen = sorted({*classes, *dict(model.record.cutoffs)}) if head.width > 2 else classes
    record = replace(model.record, cutoffs=cutoffs(head.lean, chosen))
    return replace(model, head=head, network=network, record=record)


def _shifted(network: Network, shifts: Array, tolerance: float) -> Network:
    """The network with `shifts` added to its outputs, folded into its last offsets if it can be."""

    def packed(values: Array) -> Array:
        small = snap(values, 16)
        return small if abs(small - values).max() < tolerance else values

    *early, last = network.layers
    match network.layers:
        case (*_, Distance() as distance, GroupMinimum() as minimum):
            early[-1] = replace(distance, offsets=packed(distance.offsets - shifts[minimum.groups]))
        case (*_, Dense() as dense):
            last = replace(dense, bias=packed(dense.bias + shifts))
        case _:
            early, last = [*early, last], Dense(np.eye(len(shifts)), shifts)
    return Network(network.n_columns, network.inputs, (*early, last))

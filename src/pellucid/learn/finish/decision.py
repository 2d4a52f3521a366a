"""Moving a classifier's decision away from its likeliest class, with its probabilities unchanged.

A class's *lean* is what the decision adds to its log probability. It is the negative of the head's
correction. Recalls are met on pooled held-out rows. Networks differ in their least probabilities,
so the saved one takes over that cut-off's share of false alarms, not its number.
"""

import math
from collections.abc import Callable, Mapping, Sequence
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


class _Demand(NamedTuple):
    """Of the rows with these logits, all but `misses` must get this answer."""

    answer: int
    logits: Array
    misses: int


@dataclass(frozen=True, eq=False)
class Decision:
    """What the user says that mistakes cost, by class index."""

    min_recall: Mapping[int, float] = field(default_factory=dict)
    threshold: Mapping[int, float] = field(default_factory=dict)
    class_weights: Array | None = None  # the factors that the rows' weights include


def with_thresholds(model: Model, threshold: Mapping[int, float], max_bytes: int | None) -> Model:
    """Each of these classes wins from its probability on, against the likeliest of the others."""
    lean = model.classes.lean
    others = np.delete(lean, list(threshold)).max()
    extra = np.zeros(len(lean))
    for k, cutoff in threshold.items():
        extra[k] = others - logit(cutoff) - lean[k]
    return _leaning(model, extra, list(threshold), max_bytes, np.rint)


def with_recalls(
    model: Model,
    data: Data,
    held: Predictions,
    logits: Array,
    wanted: Mapping[int, float],
    max_bytes: int | None,
) -> tuple[Model, Predictions]:
    """The model at a cut-off that meets the recalls, and the held-out predictions at that cut-off.

    The answers in `held` follow their `logits`. Its `flagged` rows need only be the unfamiliar.
    """
    lean = _least_lean(
        _recalls(logits, held.truth, wanted, _safe_misses),
        _recalls(logits, held.truth, wanted, _misses),  # if classes leave each other no such room
    )
    shares = _false_alarms(held.truth, (logits + lean).argmax(1), np.flatnonzero(lean))

    own = model.classes.sharpness * model.network.outputs(data.values)
    recalls = _recalls(own, data.target, wanted, _misses)
    extra = _least_lean(recalls + _alarms(own, data.target, shares), recalls)
    model = _leaning(model, extra, list(wanted), max_bytes, np.ceil)

    # Ties, whole points or its own rows' recall may have taken the model further. Follow it.
    answers = model.network.winners(data.values)
    shares = _false_alarms(data.target, answers, np.flatnonzero(lean + extra))
    logits = logits + lean
    recalls = _recalls(logits, held.truth, wanted, _misses)
    logits = logits + _least_lean(recalls + _alarms(logits, held.truth, shares), recalls)
    after = held._replace(answers=logits.argmax(1))
    if held.flagged is not None:
        top = np.partition(logits, -2, axis=1)
        after = after._replace(flagged=held.flagged | (top[:, -1] - top[:, -2] < SURE_LEAD))
    record = replace(
        model.record,
        recalls=tuple(_figures(held, after.answers, k, share) for k, share in wanted.items()),
        accuracy_before=float(np.mean(held.truth == held.answers)),
    )
    return replace(model, record=record), after


def _recalls(
    logits: Array, truth: Array, wanted: Mapping[int, float], misses: Callable[[int, float], int]
) -> list[_Demand]:
    own = {k: logits[truth == k] for k in wanted}
    return [_Demand(k, x, max(0, misses(len(x), wanted[k]))) for k, x in own.items()]


def _false_alarms(truth: Array, answers: Array, classes: Array) -> dict[int, float]:
    """For each of these classes, the share of other rows that get it as their answer."""
    return {
        k: np.sum((answers == k) & (truth != k)) / max(1, np.sum(truth != k))
        for k in classes.tolist()
    }


def _alarms(logits: Array, truth: Array, shares: Mapping[int, float]) -> list[_Demand]:
    """At least one, since a network parts its own rows more widely than it does new ones."""
    others = {k: logits[truth != k] for k in shares}
    return [_Demand(k, x, len(x) - max(1, round(shares[k] * len(x)))) for k, x in others.items()]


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


def _safe_misses(n_rows: int, share: float) -> int:
    """The most misses in `n_rows` that still vouch for a recall of `share`; -1 if none would."""
    return int((bdtr(np.arange(n_rows + 1), n_rows, 1 - share) <= _RISK).sum()) - 1


def _misses(n_rows: int, share: float) -> int:
    return int(n_rows * (1 - share) + 1e-9)


def _least_lean(*choices: list[_Demand]) -> Array:
    """The least to add to each class's logits, for the first list of demands that can be met."""
    for demands in choices:
        extra = np.zeros(demands[0].logits.shape[1])
        for _ in range(_ROUNDS):
            before = extra.copy()
            for k, logits, misses in demands:
                if 0 <= misses < len(logits):
                    lags = np.delete(logits + extra, k, axis=1).max(1) - logits[:, k]
                    lag = np.partition(lags, -1 - misses)[-1 - misses]
                    extra[k] = max(extra[k], lag + _CLEARANCE)
            if (extra == before).all():
                return extra
    raise ValueError(
        f"No shift of this model's decision meets every {setting('min_recall')} at once, because "
        "those classes are mistaken for each other; lower one of them."
    )


def _figures(before: Predictions, answers: Array, k: int, wanted: float) -> Recall:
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

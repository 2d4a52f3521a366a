"""Shifting a classifier's decision until it finds enough of the classes that matter most."""

from collections.abc import Mapping, Sequence

import numpy as np
from msgspec.structs import replace
from scipy.special import bdtr

from pellucid.learn.data import Data
from pellucid.learn.search.sizing import Fit
from pellucid.network.graph import Network
from pellucid.network.heads import Classes
from pellucid.network.layers import Array, Dense, Distance, GroupMinimum
from pellucid.network.packed import network_bytes, snap
from pellucid.network.record import Recall

_RISK = 0.2  # that the recall on new rows falls short, although the validation rows met it
_ROUNDS = 200


def recall_shifts(data: Data, fit: Fit, wanted: Mapping[int, float]) -> Array:
    """The least to add to each class's score for the `wanted` recalls, by class index.

    They are met with room for chance on the validation rows, and outright by the final network on
    the training rows. If several classes leave each other no such room, they go without.
    """
    own = data.take(np.flatnonzero(np.isin(data.target, list(wanted))))
    trained, truth = fit.network.outputs(own.values), data.target[fit.rows]
    for cautious in (True, False):
        demands = []
        for k, share in wanted.items():
            held, seen = fit.scores[truth == k], trained[own.target == k]
            misses = _safe_misses(len(held), share) if cautious else _misses(len(held), share)
            demands += [(k, held, max(misses, 0)), (k, seen, _misses(len(seen), share))]
        if (shifts := _meet(demands, data.head.width, 1e-3 * float(fit.scores.std()))) is not None:
            return shifts
    raise ValueError(
        "No shift of this model's decision meets every min_recall at once, because those classes "
        "are mistaken for each other; lower one of them."
    )


def _safe_misses(n_rows: int, share: float) -> int:
    """The most misses in `n_rows` that still vouch for a recall of `share`; -1 if none would."""
    return int((bdtr(np.arange(n_rows + 1), n_rows, 1 - share) <= _RISK).sum()) - 1


def _misses(n_rows: int, share: float) -> int:
    return int(n_rows * (1 - share) + 1e-9)


def _meet(demands: list[tuple[int, Array, int]], n_classes: int, clearance: float) -> Array | None:
    """Each demand is a class, the scores of some of its rows, and how many of them it may miss."""
    shifts = np.zeros(n_classes)
    for _ in range(_ROUNDS):
        before = shifts.copy()
        for k, scores, misses in demands:
            if misses < len(scores):
                lags = np.delete(scores + shifts, k, axis=1).max(1) - scores[:, k]
                shifts[k] = max(shifts[k], np.sort(lags)[-1 - misses] + clearance + 1e-6)
        if (shifts == before).all():
            return shifts
    return None


def shifted(network: Network, shifts: Array, max_bytes: int | None) -> Network:
    """The network with `shifts` added to its outputs, folded into its last offsets if it can be."""

    def packed(values: Array) -> Array:
        small = snap(values, 16)
        return small if abs(small - values).max() < 2e-4 * shifts.max() else values

    *early, last = network.layers
    match network.layers:
        case (*_, Distance() as distance, GroupMinimum() as minimum):
            early[-1] = replace(distance, offsets=packed(distance.offsets - shifts[minimum.groups]))
        case (*_, Dense() as dense):
            last = replace(dense, bias=packed(dense.bias + shifts))
        case _:
            early, last = [*early, last], Dense(np.eye(len(shifts)), shifts)
    network = Network(network.n_columns, network.inputs, (*early, last))
    if max_bytes is not None and (size := network_bytes(network)) > max_bytes:
        raise ValueError(
            f"Meeting min_recall takes this model to {size} bytes, past max_bytes={max_bytes}; "
            "allow that many."
        )
    return network


def recalls(
    truth: Array, before: Array, after: Array, wanted: Mapping[int, float]
) -> tuple[Recall, ...]:
    """What the shift bought and cost, from the answers `before` and `after` it."""
    figures = []
    for k, share in wanted.items():
        own = truth == k
        hits = [int((own & (answers == k)).sum()) for answers in (before, after)]
        said = [max(1, int((answers == k).sum())) for answers in (before, after)]
        rows = int(own.sum())
        found = hits[0] / max(1, rows), hits[1] / max(1, rows)
        figures.append(Recall(k, share, rows, *found, hits[0] / said[0], hits[1] / said[1]))
    return tuple(figures)


def recall_notes(figures: Sequence[Recall], head: Classes, held_out: bool) -> tuple[str, ...]:
    """A line for each recall that its rows cannot vouch for."""
    if not held_out:
        return ("min_recall was met on the training rows alone, so new rows may fall short of it.",)
    return tuple(
        f"Only {x.rows} validation rows are {head.labels[x.answer]!r}: too few to vouch for a "
        f"recall of {100 * x.wanted:g}% on new rows."
        for x in figures
        if _safe_misses(x.rows, x.wanted) < 0
    )

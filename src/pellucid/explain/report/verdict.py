"""What a score says about each class, and what a reader should weigh before signing."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pellucid.explain.report.evidence import Evidence
from pellucid.explain.report.words import count, figure, is_code, percent
from pellucid.explain.rulebook import RuleList
from pellucid.network.model import Model
from pellucid.network.record import Score
from pellucid.network.scoring import wilson

_FEW = 30  # rows, below which a rate is only a hint


class Rate(NamedTuple):
    hits: int
    rows: int

    @property
    def share(self) -> float:
        return self.hits / max(self.rows, 1)

    @property
    def interval(self) -> tuple[float, float]:
        return wilson(self.share, self.rows)


class ClassRates(NamedTuple):
    answer: int  # the class's index
    recall: Rate
    precision: Rate
    specificity: Rate


class Mistake(NamedTuple):
    truth: int
    answer: int
    rows: int


def class_rates(score: Score) -> list[ClassRates]:
    if not score.confusion:
        return []
    confusion = np.array(score.confusion)
    rows = int(confusion.sum())
    sums = (confusion.diagonal().tolist(), confusion.sum(1).tolist(), confusion.sum(0).tolist())
    return [
        ClassRates(
            k,
            Rate(hits, actual),
            Rate(hits, called),
            Rate(rows - actual - called + hits, rows - actual),
        )
        for k, (hits, actual, called) in enumerate(zip(*sums, strict=True))
    ]


def commonest_mistakes(score: Score, most: int) -> list[Mistake]:
    wrong = np.array(score.confusion) * (1 - np.eye(len(score.confusion), dtype=int))
    worst = np.unravel_index(np.argsort(-wrong, axis=None, kind="stable")[:most], wrong.shape)
    return [Mistake(i, j, int(wrong[i, j])) for i, j in zip(*worst, strict=True) if wrong[i, j]]


def calibration_gap(score: Score) -> float:
    """How far the share of right answers is from the stated probability, on average over rows."""
    return sum(n * abs(sure - right) for n, sure, right in score.reliability) / score.rows


def cautions(
    model: Model,
    evidence: Evidence,
    statuses: dict[str, Rate],
    shares: Sequence[float],
    rules: RuleList | None,
) -> Iterator[tuple[str, str]]:
    """Each finding's headline and its detail, the gravest first."""
    score, other = evidence.score, evidence.other
    if score.basis != "held-out":
        flattery = (
            "These rows chose the network's size, so the score flatters it a little."
            if score.basis == "validation"
            else "The score comes from rows that the model may have learnt by heart."
        )
        remedy = " Make the report again on new rows." * (evidence.standing == "training")
        yield "There is no held-out score.", flattery + remedy
    if score.interval and score.baseline is not None and score.interval[0] <= score.baseline:
        guess = "the commonest class" if score.confusion else "the mean"
        yield (
            "It is not clearly better than a fixed guess.",
            f"Always answering {guess} scores {figure(score.baseline, score)}.",
        )
    if unknown := evidence.unknown or (score.rows - int(np.sum(score.confusion or score.rows))):
        counted = evidence.standing == "new" or not evidence.unknown
        yield (
            f"It can never answer {count(unknown, 'row')} rightly.",
            "Their class was not in its training table. "
            + ("They count as wrong in the accuracy." if counted else "They are left out."),
        )
    if evidence.unlabelled:
        yield f"{count(evidence.unlabelled, 'row')} had no label.", "They are left out."
    fit = other if evidence.standing == "new" and other and other.basis != "in-sample" else None
    if fit and fit.interval and score.interval and score.interval[1] < fit.interval[0]:
        yield (
            "It does worse here than in its fit.",
            f"The fit measured {figure(fit.value, fit)}. These rows may differ in kind from "
            "the training rows.",
        )
    if score.confusion:
        yield from _class_cautions(model, score)
    elif score.rows < _FEW:
        yield f"The score rests on {count(score.rows, 'row')}.", "That is too few to rely on."
    if statuses and model.guard and evidence.standing == "new":
        strange = Rate(statuses["unfamiliar"].rows, sum(rate.rows for rate in statuses.values()))
        if strange.interval[0] > 2.5 * model.guard.false_alarm_rate:
            yield (
                f"{percent(strange.share)} of the rows are unlike the training data.",
                f"About {percent(model.guard.false_alarm_rate)} would be usual. Check for drift, "
                "changed units or a faulty sensor.",
            )
    if score.rows >= 200 and (gap := calibration_gap(score)) > 0.06:
        yield "Its probabilities are off.", f"They miss by {100 * gap:.0f} points on average."
    if rules and rules.agreement < 0.9:
        yield (
            "The rules are only a rough guide to it.",
            f"They give the network's answer on {percent(rules.agreement, 0)} of the rows.",
        )
    if len(shares) > 2 and max(shares) > 0.9:
        yield (
            f"It leans on one column, “{model.features[int(np.argmax(shares))]}”.",
            "Check that this is reliable, and known before the outcome is.",
        )


def _class_cautions(model: Model, score: Score) -> Iterator[tuple[str, str]]:
    names = [f"class {x}" if is_code(x) else f"“{x}”" for x in model.classes.labels]
    rates = class_rates(score)
    tested = [k for k, rate in enumerate(rates) if rate.recall.rows]
    weak = [k for k in tested if rates[k].recall.share < 0.9]
    for k in sorted(weak, key=lambda k: rates[k].recall.interval[1])[:2]:
        recall, row = rates[k].recall, score.confusion[k]
        rival = max((j for j in range(len(row)) if j != k), key=row.__getitem__)
        yield (
            f"It misses {percent(1 - recall.share, 0)} of {names[k]}.",
            f"That is {recall.rows - recall.hits:,} of {count(recall.rows, 'row')}, "
            f"{'' if row[rival] == recall.rows - recall.hits else 'most often '}"
            f"taken for {names[rival]}.",
        )
    hasty = [k for k, r in enumerate(rates) if r.precision.rows and r.precision.share < 0.9]
    if hasty := [k for k in hasty if len(rates) > 2 or rates[k].recall.rows < score.rows / 3]:
        k = min(hasty, key=lambda k: rates[k].precision.interval[1])
        precision = rates[k].precision
        wrong = percent(1 - precision.share, 0)
        yield (
            f"When it answers {names[k]}, it is wrong {wrong} of the time.",
            f"That is {precision.rows - precision.hits:,} of {count(precision.rows, 'answer')}.",
        )
    if thin := [k for k, rate in enumerate(rates) if rate.recall.rows < _FEW]:
        thin.sort(key=lambda k: rates[k].recall.rows)
        listed = ", ".join(f"{names[k]} ({count(rates[k].recall.rows, 'row')})" for k in thin[:4])
        more = f" and {len(thin) - 4} more" if len(thin) > 4 else ""
        yield (
            f"{count(len(thin), 'class')} had too few rows to judge.",
            f"Score more of {listed}{more}.",
        )

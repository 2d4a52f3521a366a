"""What a reader should weigh before signing. Each caution is a headline and its detail."""

from collections.abc import Iterator, Sequence

import numpy as np

from pellucid.explain.report.evidence import Evidence
from pellucid.explain.report.verdict import (
    Rate,
    calibration_gap,
    class_rates,
    mean_risk,
    shown_risks,
)
from pellucid.explain.report.words import decimal, figure, is_code
from pellucid.explain.rulebook import RuleList
from pellucid.network.guard import STATUSES
from pellucid.network.model import Model
from pellucid.network.record import Score
from pellucid.text import counted, percent

Cautions = Iterator[tuple[str, str]]

_FEW_ROWS = 30  # below which a rate is only a hint
_WIDEST = {"accuracy": 0.1, "r2": 0.2}  # interval that one could sign on
_LEAST_R2 = 0.1  # of a target that is of any use
_LEAST_AUC = 0.55  # that its interval must reach, for the probabilities to be of use
_LEAST_RATE = 0.9  # of recall, precision and the rules' agreement
_MOST_SHARE = 0.9  # of the effect, for one column
_MOST_GAP, _CALIBRATION_ROWS = 0.06, 200  # in calibration, and the rows that it takes to tell
_MOST_RISK_RATIO = 1.25  # between a class's mean probability and the interval of its share
_MOST_SHORTFALL = 0.03  # in how often a prediction interval holds
_DRIFT = 2.5  # times the usual share of unfamiliar rows
_MOST_NAMED = 6  # classes or targets of one kind; the rest are counted


def cautions(
    model: Model, evidence: Evidence, shares: Sequence[float], rules: RuleList | None
) -> Cautions:
    """The gravest come first. `shares` is each column's share of the effect."""
    score = evidence.score
    yield from _basis(evidence)
    yield from _worth(model, score, evidence.own)
    yield from _rows(model, evidence)
    if score.confusion:
        names = [f"class {x}" if is_code(x) else f"“{x}”" for x in model.classes.labels]
        yield from _classes(score, names)
        yield from _probabilities(score, names)
    elif score.rows < _FEW_ROWS:
        yield f"The score rests on {counted(score.rows, 'row')}.", "That is too few to rely on."
    if rules and rules.agreement < _LEAST_RATE:
        yield (
            "The rules are only a rough guide to it.",
            f"They give the network's answer on {percent(rules.agreement, 0)} of the rows.",
        )
    noted = {name for side in model.record.side_scores for name in side.columns}
    chief = model.features[int(np.argmax(shares))] if len(shares) > 2 else None
    if chief is not None and chief not in noted and max(shares) > _MOST_SHARE:
        yield (
            f"It leans on one column, “{chief}”.",
            "Check that this is reliable, and known before the outcome is.",
        )


def interval_cautions(names: Sequence[str], held: Sequence[Rate], level: float) -> Cautions:
    """`held` is how often each target's prediction interval of this level held the truth."""
    narrow = [
        f"“{name}” ({percent(rate.share, 0)})"
        for name, rate in zip(names, held, strict=False)
        if rate.interval[1] < level - _MOST_SHORTFALL
    ]
    if narrow:
        yield (
            "Its prediction intervals are too narrow.",
            f"Those of {level:.0%} hold the truth less often for {_listed(narrow)}.",
        )


def novelty_cautions(model: Model, evidence: Evidence, score: Score | None) -> Cautions:
    """`score` tells healthy rows from faults; None if no row is known to be either."""
    healthy, faults = (x.recall for x in class_rates(score or evidence.own))
    if score and score.basis != "held-out":
        yield from _basis(evidence)
    elif not score and evidence.standing == "training":
        yield "It was trained on these rows.", "Make the report again on later ones."
    if not faults.rows:
        yield "No fault was scored.", "Nothing here shows that it would catch one."
    elif faults.share < _LEAST_RATE:
        missed = f"{faults.rows - faults.hits:,} of {counted(faults.rows, 'row')}"
        yield f"It misses {percent(1 - faults.share, 0)} of the faults.", f"That is {missed}."
    elif faults.rows < _FEW_ROWS:
        yield f"Only {counted(faults.rows, 'row')} had a fault.", "That is too few to rely on."
    alarms, usual = Rate(healthy.rows - healthy.hits, healthy.rows), model.watch.false_alarm_rate
    if alarms.rows and alarms.interval[0] > _DRIFT * usual:
        rows, cause = ("healthy rows", "drift") if score else ("rows", "a fault, drift")
        yield (
            f"It raises an alarm on {percent(alarms.share)} of the {rows}.",
            f"About {percent(usual)} would be usual. Check for {cause} or changed units.",
        )


def _basis(evidence: Evidence) -> Cautions:
    score, share = evidence.score, evidence.overlap.share if evidence.standing == "training" else 0
    if evidence.standing == "unchecked":
        yield (
            "The score counts only if these rows are new to the model.",
            "They are not its training table, but it cannot tell them from a part of that.",
        )
    elif score.basis != "held-out":
        flattery = (
            "These rows chose the network's size, so the score flatters it a little."
            if score.basis == "validation"
            else "The score comes from rows that the model may have learnt by heart."
        )
        remedy = " Make the report again on new rows." if share else ""
        yield "There is no held-out score.", flattery + remedy
    if share and evidence.overlap.at_most < 1:
        yield (
            f"About {percent(round(share, 1) or share, 0)} of the rows given were trained on.",
            "So none counts as held-out. Make the report again on the new rows alone.",
        )


def _worth(model: Model, score: Score, own: Score) -> Cautions:
    if score.has_one_class:
        yield "Every row given is of one class.", "So the score says nothing about the others."
    elif score.baseline is not None and not score.beats_baseline:
        guess = "the commonest class" if score.confusion else "the mean"
        detail = f"Always answering {guess} scores {figure(score.baseline, score)}."
        if (score.auc_interval or (0,))[0] < _LEAST_AUC:
            yield "It is no better than a fixed guess, as far as these rows show.", detail
        elif model.classes.correction:
            yield (
                "Its cut-off was moved, at a cost in accuracy.",
                f"{detail} Judge it by its misses and false alarms instead.",
            )
        else:
            yield (
                "Its answers are not clearly better than a fixed guess.",
                f"{detail} Its probabilities do rank the rows, so another cut-off may serve.",
            )
    each = zip(score.target_r2 or own.target_r2, model.head.names, strict=False)
    useless = [f"“{name}” (R² {decimal(r2)})" for r2, name in sorted(each) if r2 < _LEAST_R2]
    if useless and (model.head.width > 1 or score.beats_baseline):
        yield f"It is of no use for {_listed(useless)}.", "Answering the mean does about as well."
    if score.interval and score.interval[1] - score.interval[0] > _WIDEST[score.metric]:
        low, high = (figure(end, score) for end in score.interval)
        more = "independent groups or stretches of rows" if score.units else "rows"
        yield (
            "The interval is too wide to sign on.",
            f"The true score could be anywhere from {low} to {high}. Score more {more}.",
        )


def _rows(model: Model, evidence: Evidence) -> Cautions:
    score, fit = evidence.score, evidence.recorded
    if unknown := evidence.unknown or (score.rows - int(np.sum(score.confusion or score.rows))):
        left_out = evidence.from_fit and evidence.unknown
        yield (
            f"It can never answer {counted(unknown, 'row')} rightly.",
            "Their class was not in its training table. "
            + ("They are left out." if left_out else "They count as wrong in the accuracy."),
        )
    if evidence.unlabelled:
        yield f"{counted(evidence.unlabelled, 'row')} had no label.", "They are left out."
    if evidence.from_fit:
        return
    tested = fit.interval if fit and fit.basis != "in-sample" else None
    if fit and tested and score.interval and score.interval[1] < tested[0]:
        yield (
            "It does worse here than in its fit.",
            f"The fit measured {figure(fit.value, fit)}. These rows may differ in kind from "
            "the training rows.",
        )
    unfamiliar = evidence.rows.statuses == STATUSES.index("unfamiliar")
    strange = Rate(int(unfamiliar.sum()), len(unfamiliar))
    if model.guard and strange.interval[0] > _DRIFT * model.guard.false_alarm_rate:
        yield (
            f"{percent(strange.share)} of the rows are unlike the training data.",
            f"About {percent(model.guard.false_alarm_rate)} would be usual. Check for drift, "
            "changed units or a faulty sensor.",
        )


def _classes(score: Score, names: list[str]) -> Cautions:
    rates = class_rates(score)
    weak = [r for r in rates if r.recall.rows and r.recall.share < _LEAST_RATE]
    weak.sort(key=lambda r: r.recall.interval[1])
    for k, recall, *_ in weak[:_MOST_NAMED]:
        row, missed = score.confusion[k], recall.rows - recall.hits
        rival = max((j for j in range(len(row)) if j != k), key=row.__getitem__)
        yield (
            f"It misses {percent(1 - recall.share, 0)} of {names[k]}.",
            f"That is {missed:,} of {counted(recall.rows, 'row')}, "
            f"{'' if row[rival] == missed else 'most often '}taken for {names[rival]}.",
        )
    if rest := weak[_MOST_NAMED:]:
        yield (
            f"It misses over {1 - _LEAST_RATE:.0%} of {counted(len(rest), 'more class')}.",
            "The table of classes gives each one's recall.",
        )
    hasty = [r for r in rates if r.precision.rows and r.precision.share < _LEAST_RATE]
    hasty = [r for r in hasty if len(rates) > 2 or r.recall.rows < score.rows / 3]
    if hasty := sorted(hasty, key=lambda r: r.precision.interval[1]):
        k, _, precision, _ = hasty[0]
        others = [f"{names[r.answer]} ({percent(1 - r.precision.share, 0)})" for r in hasty[1:]]
        wrong = percent(1 - precision.share, 0)
        yield (
            f"When it answers {names[k]}, it is wrong {wrong} of the time.",
            f"That is {precision.rows - precision.hits:,} of {counted(precision.rows, 'answer')}."
            + (f" It is also often wrong about {_listed(others)}." if others else ""),
        )
    if thin := sorted((r.recall.rows, r.answer) for r in rates if r.recall.rows < _FEW_ROWS):
        listed = _listed([f"{names[k]} ({counted(rows, 'row')})" for rows, k in thin])
        yield (
            f"{counted(len(thin), 'class')} had too few rows to judge.",
            f"Score more of {listed}.",
        )


def _probabilities(score: Score, names: list[str]) -> Cautions:
    if score.rows < _CALIBRATION_ROWS or not score.reliability:
        return
    off = []
    for risk in shown_risks(score):
        stated, observed = mean_risk(risk), Rate(risk.rows, risk.rows + risk.others)
        low, high = observed.interval
        if not low / _MOST_RISK_RATIO <= stated <= high * _MOST_RISK_RATIO:
            seen = percent(observed.share)
            off.append(f"{names[risk.answer]} ({percent(stated)} stated, {seen} seen)")
    gap = max(map(calibration_gap, [score.reliability, *(x.calibration for x in score.risks)]))
    if off:
        yield "Its probabilities are off.", f"It misjudges how common {_listed(off)} is."
    elif gap > _MOST_GAP:
        yield "Its probabilities are off.", f"They miss by {100 * gap:.0f} points on average."


def _listed(items: list[str]) -> str:
    """The first few, and a count of any others."""
    named, rest = ", ".join(items[:_MOST_NAMED]), len(items) - _MOST_NAMED
    return f"{named} and {rest:,} more" if rest > 0 else named

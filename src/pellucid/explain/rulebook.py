"""A model's rules in words, with the rows that each covers."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pellucid.explain.truth import read_truth
from pellucid.explain.wording import condition_text
from pellucid.network.layers import Array
from pellucid.network.model import Model
from pellucid.network.rules import first_matches


@dataclass(frozen=True)
class ReadableRule:
    conditions: tuple[str, ...]  # none for the closing ELSE
    answer: Any
    cluster: int | None  # the one that wins most of its rows
    covered: int  # rows that no earlier rule took and that meet it
    right: int | None  # of those; None if they had no labels

    @property
    def text(self) -> str:
        if not self.conditions:
            return f"ELSE {self.answer}"
        return f"IF {' AND '.join(self.conditions)} THEN {self.answer}"


@dataclass(frozen=True)
class RuleList:
    """The first rule that a row meets gives its answer. This approximates the network."""

    rules: tuple[ReadableRule, ...]
    rows: int
    agreement: float  # the share of rows on which the list and the network answer alike
    accuracy: float | None
    in_sample: bool  # counted on the training rows
    model: Model = field(repr=False)

    def __str__(self) -> str:
        return "\n".join(rule.text for rule in self.rules)

    def predict(self, X: Any) -> Array:
        """Each row's label by the rules alone."""
        model = self.model
        first = first_matches(model.record.rules, model.columns, model.values(X))
        return np.asarray(model.classes_[_answers(model)[first]])


def has_rules(model: Model) -> bool:
    return bool(model.record.rules) and model.task == "classification"


def rules(model: Model, X: Any = None, y: Any = None) -> RuleList:
    """The rules of a prototype or RBF classifier, counted on `X` or else on the training rows."""
    if X is not None:
        values = model.values(X)
        truth = None if y is None else read_truth(model, y, len(values))
        return count_rules(model, [(values, truth)])
    _check(model)
    covered, right = zip(*((rule.covered, rule.right) for rule in model.record.rules), strict=True)
    return _listed(model, list(covered), list(right), model.record.rule_agreement or 0.0, True)


def count_rules(model: Model, batches: Iterable[tuple[Array, Array | None]]) -> RuleList:
    """Count over batches of `Model.values`, each with its class indices if it has any."""
    _check(model)
    answers = _answers(model)
    covered, right = np.zeros((2, len(answers)), np.int64)
    agreed, labelled = 0, True
    for values, truth in batches:
        first = first_matches(model.record.rules, model.columns, values)
        covered += np.bincount(first, minlength=len(answers))
        agreed += int((answers[first] == model.network.winners(values)).sum())
        if truth is None:
            labelled = False
        else:
            right += np.bincount(first[answers[first] == truth], minlength=len(answers))
    if not covered.any():
        raise ValueError("The table has no rows to count the rules on.")
    agreement = agreed / int(covered.sum())
    return _listed(model, covered.tolist(), right.tolist() if labelled else None, agreement, False)


def _check(model: Model) -> None:
    if not has_rules(model):
        kind = "regression" if model.task == "regression" else model.record.method or "hand-built"
        raise ValueError(
            f"This {kind} model has no rules: they come from the clusters of a prototype or RBF "
            "classifier. Use `pellucid explain` for the reason behind each answer, or "
            "`pellucid rules --exact` for its arithmetic."
        )


def _answers(model: Model) -> Array:
    return np.array([rule.answer for rule in model.record.rules])


def _listed(
    model: Model, covered: list[int], right: list[int] | None, agreement: float, in_sample: bool
) -> RuleList:
    whole = {j for j, summary in enumerate(model.record.columns) if summary.whole}
    readable = tuple(
        ReadableRule(
            tuple(
                condition_text(c, model.columns[c.column], c.column in whole)
                for c in rule.conditions
            ),
            model.classes.labels[rule.answer],
            rule.cluster,
            covered[r],
            right[r] if right else None,
        )
        for r, rule in enumerate(model.record.rules)
    )
    rows = sum(covered)
    accuracy = sum(right) / rows if right else None
    return RuleList(readable, rows, agreement, accuracy, in_sample, model)

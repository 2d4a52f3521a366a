"""A model's rules in words, with the rows that each covers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pellucid.explain.truth import read_truth
from pellucid.explain.wording import class_text, condition_text
from pellucid.network.heads import UNLABELLED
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
            return f"ELSE {class_text(self.answer)}"
        return f"IF {' AND '.join(self.conditions)} THEN {class_text(self.answer)}"


@dataclass(frozen=True)
class RuleList:
    """The first rule that a row meets gives its answer. This approximates the network."""

    rules: tuple[ReadableRule, ...]
    rows: int
    agreement: float  # the share of rows on which the list and the network answer alike
    accuracy: float | None
    recalls: dict[Any, float]  # the share of each class that the list finds, where that is known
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
    record = model.record
    covered, right = [x.covered for x in record.rules], [x.right for x in record.rules]
    class_rows = record.class_rows if sum(covered) == record.rows else ()  # else, of a sample
    return _listed(model, covered, right, class_rows, record.rule_agreement or 0.0, True)


def count_rules(model: Model, batches: Iterable[tuple[Array, Array | None]]) -> RuleList:
    """Count over batches of `Model.values`, each with its class indices if it has any.

    If some rows have labels, the others are left out.
    """
    _check(model)
    answers = _answers(model)
    tally = np.zeros((len(answers), 2, 2, 2), np.int64)  # by rule, labelled, agreeing and right
    class_rows = np.zeros(model.head.width, np.int64)
    for values, given in batches:
        if given is not None:
            class_rows += np.bincount(given[given >= 0], minlength=len(class_rows))
        first = first_matches(model.record.rules, model.columns, values)
        said, truth = answers[first], UNLABELLED if given is None else given
        agrees = said == model.network.winners(values)
        cells = 8 * first + 4 * (truth != UNLABELLED) + 2 * agrees + (said == truth)
        tally += np.bincount(cells, minlength=tally.size).reshape(tally.shape)
    if not tally.any():
        raise ValueError("The table has no rows to count the rules on.")
    labelled = bool(tally[:, 1].any())
    own = tally[:, int(labelled)]
    right = own[:, :, 1].sum(1).tolist() if labelled else None
    agreement = int(own[:, 1].sum()) / int(own.sum())
    return _listed(model, own.sum((1, 2)).tolist(), right, class_rows.tolist(), agreement, False)


def _check(model: Model) -> None:
    if not has_rules(model):
        kind = "regression" if model.task == "regression" else model.record.method
        raise ValueError(
            f"This {kind or 'hand-built'} model has no rules: they come from the clusters of a "
            "prototype or RBF classifier. Use `pellucid explain` for the reason behind each "
            "answer, or `pellucid rules --exact` for its arithmetic."
        )


def _answers(model: Model) -> Array:
    return np.array([rule.answer for rule in model.record.rules])


def _listed(
    model: Model,
    covered: list[int],
    right: list[int] | None,
    class_rows: Sequence[int],
    agreement: float,
    in_sample: bool,
) -> RuleList:
    columns, summaries = model.columns, model.summaries
    readable = tuple(
        ReadableRule(
            tuple(
                condition_text(c, columns[c.column], summaries[c.column]) for c in rule.conditions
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
    found = np.bincount(_answers(model), right, model.head.width).tolist()
    recalls = {model.classes.labels[k]: found[k] / n for k, n in enumerate(class_rows) if n}
    return RuleList(readable, rows, agreement, accuracy, recalls, in_sample, model)

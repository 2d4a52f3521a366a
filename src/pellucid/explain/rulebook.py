"""A model's rules in words, with the rows that each covers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from pellucid.explain.scorecard import CardList, count_cards, recorded_cards
from pellucid.explain.truth import read_truth
from pellucid.explain.watchlist import Watchlist, count_alarms
from pellucid.explain.wording import class_text, condition_text, rows_text, tally_text, with_unit
from pellucid.network.cards import is_scorecard
from pellucid.network.clusters import cluster_classes
from pellucid.network.heads import UNLABELLED, Classes
from pellucid.network.layers import Array
from pellucid.network.model import Model, as_model
from pellucid.network.novelty import Novelty
from pellucid.network.record import Condition
from pellucid.network.rules import first_matches
from pellucid.text import escape_markdown, percent, plain

_INSTRUCTIONS = "The first rule that a row meets gives its answer."


@dataclass(frozen=True)
class ReadableRule:
    """One rule in words.

    Attributes
    ----------
    conditions : tuple of str
        Empty for the closing ELSE.
    answer
        A class's label.
    cluster : int or None
        The one that wins most of its rows.
    covered : int
        The rows that meet it and no earlier rule.
    right : int or None
        How many of those it answers rightly; None if they had no labels.
    risk_of : str
        If the rule gives the ELSE's answer, and only marks rows that are more often of another
        class: that class, in words.

    Examples
    --------
    >>> from pellucid import PrototypeClassifier, explain
    >>> X, y = [[x, x % 3] for x in range(100)], ["ok"] * 70 + ["hot"] * 30
    >>> model = PrototypeClassifier().fit(X, y)
    >>> explain.rules(model).rules[-1].text
    'ELSE ok'
    """

    conditions: tuple[str, ...]
    answer: Any
    cluster: int | None
    covered: int
    right: int | None
    risk_of: str = ""

    @property
    def remark(self) -> str:
        """What follows the answer."""
        if not self.risk_of:
            return ""
        if self.right is None or not self.covered:
            return f", with a raised risk of {self.risk_of}"
        return f", with a raised risk of {self.risk_of} ({percent(1 - self.right / self.covered)})"

    @property
    def text(self) -> str:
        """The whole rule, on one line."""
        outcome = class_text(self.answer) + self.remark
        if not self.conditions:
            return f"ELSE {outcome}"
        return f"IF {' AND '.join(self.conditions)} THEN {outcome}"


@dataclass(frozen=True)
class RuleList:
    """Rules that approximate a network. The first that a row meets gives its answer.

    Attributes
    ----------
    rules : tuple of ReadableRule
    rows : int
        On which they were counted.
    agreement : float
        The share of those on which the list and the network answer alike.
    accuracy : float or None
    recalls : dict
        The share of each class that the list finds, where that is known.
    in_sample : bool
        Whether they are the training rows.

    Examples
    --------
    >>> from pellucid import PrototypeClassifier, explain
    >>> X, y = [[x, x % 3] for x in range(100)], ["ok"] * 70 + ["hot"] * 30
    >>> model = PrototypeClassifier().fit(X, y)
    >>> explain.rules(model).predict([[95, 1]]).tolist()
    ['hot']
    """

    rules: tuple[ReadableRule, ...]
    rows: int
    agreement: float
    accuracy: float | None
    recalls: dict[Any, float]
    in_sample: bool
    model: Model = field(repr=False)

    def __str__(self) -> str:
        return "\n".join(rule.text for rule in self.rules)

    def predict(self, X: Any) -> Array:
        """Each row's label by the rules alone."""
        model = self.model
        first = first_matches(model.record.rules, model.columns, model.values(X))
        return np.asarray(model.classes_[_answers(model)[first]])

    def to_text(self) -> str:
        """For a terminal, with each rule's counts."""
        parts = [_INSTRUCTIONS]
        for position, rule in enumerate(self.rules, 1):
            lines = [f"{'AND' if i else 'IF':<4} {x}" for i, x in enumerate(rule.conditions)]
            lines.append(f"{'THEN' if lines else 'ELSE'} {class_text(rule.answer)}{rule.remark}")
            source = "" if rule.cluster is None else f"; {self._source} {rule.cluster}"
            lines.append(f"     covers {tally_text(rule.covered, rule.right)}{source}")
            parts.append(f"{position:>3}. " + "\n     ".join(map(plain, lines)))
        return "\n\n".join([*parts, "\n".join(map(plain, self._verdict))])

    def to_markdown(self) -> str:
        """As one table."""
        table = [
            f"| Rule | If | Then | Rows | Right | {self._source.title()} |",
            "|--:|---|---|--:|--:|--:|",
        ]
        for position, rule in enumerate(self.rules, 1):
            cells = [
                str(position),
                " **and** ".join(map(escape_markdown, rule.conditions)) or "*otherwise*",
                escape_markdown(f"{rule.answer}{rule.remark}"),
                f"{rule.covered:,}",
                "" if rule.right is None else f"{rule.right:,}",
                "" if rule.cluster is None else str(rule.cluster),
            ]
            table.append(f"| {' | '.join(cells)} |")
        return "\n".join([_INSTRUCTIONS, "", *table, "", *map(escape_markdown, self._verdict)])

    def to_dict(self) -> dict[str, Any]:
        """Ready for JSON, with each condition's limits."""
        listed = []
        for rule, stored in zip(self.rules, self.model.record.rules, strict=True):
            pairs = zip(rule.conditions, stored.conditions, strict=True)
            listed.append(vars(rule) | {"conditions": [self._limits(*pair) for pair in pairs]})
        figures = {x: getattr(self, x) for x in ("rows", "in_sample", "agreement", "accuracy")}
        recalls = [{"class": label, "recall": share} for label, share in self.recalls.items()]
        return {"model": self.model.hash, **figures, "recalls": recalls, "rules": listed}

    def _limits(self, text: str, condition: Condition) -> dict[str, Any]:
        column, codes = self.model.columns[condition.column], condition.categories
        return {
            "text": text,
            "column": column.name,
            "above": condition.low,
            "at_most": condition.high,
            "one_of": None if codes is None else [column.categories[k] for k in codes],
            "or_missing": condition.gap,
        }

    @property
    def _source(self) -> str:
        return "unit" if cluster_classes(self.model.network) is None else "cluster"

    @property
    def _verdict(self) -> list[str]:
        rows = rows_text(self.rows, self.in_sample, self.model.record.rows)
        right = "" if self.accuracy is None else f", and are right on {percent(self.accuracy)}"
        lines = [
            f"These rules approximate the network. On {rows} they agree with it on "
            f"{percent(self.agreement)}{right}."
        ]
        given = {rule.answer for rule in self.rules}
        if absent := [class_text(x) for x in self.model.classes.labels if x not in given]:
            lines.append(f"No rule gives {', '.join(absent)}.")
        elif min(self.recalls.values(), default=1) < 1:
            label, share = min(self.recalls.items(), key=lambda pair: pair[1])
            found = f"find {percent(share)} of its rows"
            lines.append(f"They do worst on {class_text(label)}, and {found}.")
        return lines


def has_rules(model: Any) -> bool:
    """Whether `rules` can print this model.

    Parameters
    ----------
    model : Model or fitted estimator

    Examples
    --------
    >>> from pellucid import PrototypeClassifier, explain
    >>> X, y = [[x, x % 3] for x in range(100)], ["ok"] * 70 + ["hot"] * 30
    >>> model = PrototypeClassifier().fit(X, y)
    >>> explain.has_rules(model)
    True
    """
    model = as_model(model)
    summarised = bool(model.record.rules) and isinstance(model.head, Classes)
    return summarised or is_scorecard(model.network) or isinstance(model.head, Novelty)


def rules(model: Any, X: Any = None, y: Any = None) -> RuleList | CardList | Watchlist:
    """A scorecard's cards, or rules that summarise a prototype or RBF classifier.

    Parameters
    ----------
    model : Model or fitted estimator
    X : array, list of rows or data frame, optional
        The rows to count on. By default, the counts are those of the training rows.
    y : array, optional
        Their labels. If only some rows have one, the others are left out.

    Returns
    -------
    CardList, RuleList or, for a novelty detector, Watchlist
        Each has `to_text`, `to_markdown` and `to_dict`, and the first two have `predict`.

    Examples
    --------
    >>> from pellucid import PrototypeClassifier, explain
    >>> X, y = [[x, x % 3] for x in range(100)], ["ok"] * 70 + ["hot"] * 30
    >>> model = PrototypeClassifier().fit(X, y)
    >>> print(explain.rules(model))  # doctest: +ELLIPSIS
    IF x0 is above ... THEN hot
    ELSE ok
    """
    model = as_model(model)
    if X is not None:
        values = model.values(X)
        truth = None if y is None else read_truth(model, y, len(values))
        return count(model, [(values, truth)])
    if is_scorecard(model.network):
        return recorded_cards(model)
    if isinstance(model.head, Novelty):
        return count_alarms(model, [])
    _check(model)
    record = model.record
    covered, right = [x.covered for x in record.rules], [x.right for x in record.rules]
    class_rows = record.class_rows if sum(covered) == record.rows else ()  # else, of a sample
    return _listed(model, covered, right, class_rows, record.rule_agreement or 0.0, True)


def count(
    model: Model, batches: Iterable[tuple[Array, Array | None]]
) -> RuleList | CardList | Watchlist:
    """`rules`, for a table that comes in batches."""
    if isinstance(model.head, Novelty):
        return count_alarms(model, batches)
    return (count_cards if is_scorecard(model.network) else count_rules)(model, batches)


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
        raise ValueError(
            "This model has no rules: only scorecards, and prototype and RBF classifiers, do. Use "
            "`pellucid explain` for the reason behind each answer, `exact` for its arithmetic, or "
            "fit with `method='scorecard'` for a model that is its printed page."
        )


def _answers(model: Model) -> Array:
    return np.array([rule.answer for rule in model.record.rules])


def _risk_of(model: Model, r: int) -> str:
    """A rule that changes no answer, since all below it give the same, is there to mark a risk."""
    stored, labels = model.record.rules, model.classes.labels
    if r == len(stored) - 1 or len({rule.answer for rule in stored[r:]}) > 1:
        return ""
    return class_text(labels[1 - stored[r].answer]) if len(labels) == 2 else "another class"


def _listed(
    model: Model,
    covered: list[int],
    right: list[int] | None,
    class_rows: Sequence[int],
    agreement: float,
    in_sample: bool,
) -> RuleList:
    def worded(condition: Condition) -> str:
        j = condition.column
        unit = partial(with_unit, model, j)
        return condition_text(condition, model.columns[j], model.summaries[j], unit)

    readable = tuple(
        ReadableRule(
            tuple(map(worded, rule.conditions)),
            model.classes.labels[rule.answer],
            rule.cluster,
            covered[r],
            right[r] if right else None,
            _risk_of(model, r),
        )
        for r, rule in enumerate(model.record.rules)
    )
    rows = sum(covered)
    accuracy = sum(right) / rows if right else None
    found = np.bincount(_answers(model), right, model.head.width).tolist()
    recalls = {model.classes.labels[k]: found[k] / n for k, n in enumerate(class_rows) if n}
    return RuleList(readable, rows, agreement, accuracy, recalls, in_sample, model)

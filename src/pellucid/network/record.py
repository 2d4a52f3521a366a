"""The fit record: how a model came to be. No answer, status or export depends on it."""

from typing import Any, Literal

from msgspec import Struct, field


class _Entry(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Score(_Entry, frozen=True):
    """A measured score, and which rows gave it.

    `held-out` rows played no part in training or in choosing the size. `validation` rows chose the
    size, so they flatter a little. `in-sample` rows were trained on.
    """

    metric: Literal["accuracy", "r2"]
    value: float
    basis: Literal["held-out", "validation", "in-sample"]
    split: str  # in words, such as "5 stratified folds"
    rows: int
    interval: tuple[float, float] | None = None  # 95%
    baseline: float | None = None  # the score of always giving the commonest class, or the mean
    confusion: tuple[tuple[int, ...], ...] = ()  # [true class][predicted class]
    log_loss: float | None = None
    # For each band of confidence: its rows, their mean confidence and the share that were right.
    reliability: tuple[tuple[int, float, float], ...] = ()
    rmse: tuple[float, ...] = ()  # one a target, in its own units


class Trial(_Entry, frozen=True):
    """One size that the search tried, with its validation figures."""

    family: str
    units: int
    size_bytes: int
    score: float
    loss: float
    chosen: bool = False


class Condition(_Entry, frozen=True, omit_defaults=True):
    """low < number ≤ high in the column's own units, or one of `categories`; `gap` admits gaps."""

    column: int
    low: float | None = None
    high: float | None = None
    categories: tuple[int, ...] | None = None
    gap: bool = False


class Rule(_Entry, frozen=True):
    """IF every condition holds THEN the class with index `answer`."""

    conditions: tuple[Condition, ...]
    answer: int
    cluster: int | None  # None for the closing ELSE
    covered: int
    right: int


class Recall(_Entry, frozen=True):
    """One class's figures before and after the decision was shifted, on the rows of the score."""

    answer: int  # the class's index
    wanted: float
    rows: int  # of this class
    recall_before: float
    recall: float
    precision_before: float
    precision: float


class Record(_Entry, frozen=True):
    method: str = ""  # prototype, rbf, perceptron or hard-core
    settings: dict[str, Any] = field(default_factory=dict)
    rows: int = 0
    fingerprint: str = ""  # of the training data
    seen: bytes = b""  # tells new rows from training rows; see `network.overlap`
    class_rows: tuple[int, ...] = ()
    score: Score | None = None
    trials: tuple[Trial, ...] = ()
    rules: tuple[Rule, ...] = ()
    rule_agreement: float | None = None  # with the network, on training rows
    recalls: tuple[Recall, ...] = ()
    accuracy_before: float | None = None  # without the shift that met `recalls`
    notes: tuple[str, ...] = ()

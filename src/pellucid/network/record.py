"""The fit record: how a model came to be. No answer, status or export depends on it."""

from typing import Any, Literal

from msgspec import Struct, field

ROUND_CUTOFFS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
_SLIGHT_GAIN = 0.25


class _Entry(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Risk(_Entry, frozen=True):
    """How well one class's probability tells its rows from all the others.

    A row is flagged if its probability is at least the cut-off. The cut-offs fall to zero, and
    include each of `ROUND_CUTOFFS`. Their counts give the ROC and precision-recall curves.
    """

    answer: int  # the class's index
    rows: int  # of this class
    others: int  # the rows of other classes
    auc: float
    average_precision: float
    cutoffs: tuple[float, ...]
    found: tuple[int, ...]  # the flagged rows of this class; the rest are missed
    false_alarms: tuple[int, ...]  # the flagged rows of other classes
    # For each band of probability: its rows, their mean probability and the share of this class.
    calibration: tuple[tuple[int, float, float], ...]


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
    median_error: tuple[float, ...] = ()  # likewise
    target_r2: tuple[float, ...] = ()
    # Of two classes, these are the rarer one's. Of more, the mean of each against the rest.
    auc: float | None = None
    auc_interval: tuple[float, float] | None = None
    average_precision: float | None = None
    average_precision_interval: tuple[float, float] | None = None
    risks: tuple[Risk, ...] = ()  # the rarest class first; of many classes, only the rarest
    flagged: int | None = None  # the rows whose status is not "ok", if statuses were taken
    caught: tuple[int, ...] = ()  # for each true class, its misses among those rows
    units: int | None = None  # the groups or stretches that the intervals count, if not rows
    alarms: tuple[
        tuple[str, int, int], ...
    ] = ()  # of a novelty model: a label, its rows, its alarms
    stand_ins: int | None = None  # the other networks that gave it; 0 if the saved one did

    @property
    def mean_recall(self) -> float | None:
        recalls = [row[k] / sum(row) for k, row in enumerate(self.confusion) if any(row)]
        return sum(recalls) / len(recalls) if recalls else None

    @property
    def beats_baseline(self) -> bool:
        """Whether the whole interval lies above the baseline."""
        return (self.interval or (self.value,))[0] > (self.baseline or 0)

    @property
    def has_one_class(self) -> bool:
        """Whether every row is of one class, so that nothing could beat the baseline."""
        return bool(self.confusion) and self.baseline == 1

    @property
    def learnt_nothing(self) -> bool:
        """Whether the score is near the baseline, and the probabilities do not rank the rows."""
        return not (self.beats_baseline or self.ranks_rows) and self.gain(self.value) < _SLIGHT_GAIN

    @property
    def ranks_rows(self) -> bool:
        """Whether the AUC is clearly above that of a guess."""
        return (self.auc_interval or (0,))[0] > 0.5

    def gain(self, value: float) -> float:
        """The share of the baseline's error that a score of this value removes."""
        return (value - (self.baseline or 0)) / max(1 - (self.baseline or 0), 1e-12)


class SideScore(_Entry, frozen=True):
    """The held-out score again: `without` some columns, or on `unseen` values of one."""

    kind: Literal["without", "unseen"]
    columns: tuple[str, ...]
    value: float
    interval: tuple[float, float] | None = None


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
    interval: tuple[float, float] | None = None  # 95%, of `recall`
    confidence: float | None = None  # that the recall on new rows is at least `wanted`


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
    cutoffs: tuple[tuple[int, float], ...] = ()  # a class, and the probability at which it wins
    side_scores: tuple[SideScore, ...] = ()
    group: str = ""  # the column whose values were held out whole

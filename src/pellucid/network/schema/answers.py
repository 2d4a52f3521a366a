"""A model's answers as a table: the columns that `predict` writes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from pellucid.files import Form, table_form
from pellucid.network.heads import Classes, Quantities
from pellucid.network.model import Model
from pellucid.network.schema.batches import Batch, classify
from pellucid.tables.spelling import bare

_PLACES = 6  # of a probability
_ENDS = ("lower", "upper")
# Other tables have a column "prediction" too, so one alone is ours only after the columns kept.
_ANSWER = "(prediction|prediction_[^,]*(,prediction_[^,]*)+)"
_HEADER = (
    rf"(recording,start,end,)?{_ANSWER}"
    rf"|(.*,)?{_ANSWER},(probability(,probability_.*)?|lower.*,upper[^,]*|novelty|status)"
    r"(,novelty)?(,status)?"
)


def answers_form(keep: Sequence[str]) -> Form:
    """What an earlier table of answers looks like, for `files.check_earlier`."""
    kept = set(map(bare, keep))
    return table_form("a table of predictions", _HEADER, lambda name: bare(name) in kept)


@dataclass(frozen=True)
class Answers:
    """Turns batches into tables of answers, with the further columns that were asked for."""

    model: Model
    probabilities: bool = False
    interval: float | None = None
    novelty: bool = False
    status: bool = True
    n_jobs: int | None = None

    def __post_init__(self) -> None:
        task = self.model.task
        if self.probabilities and task != "classification":
            raise ValueError(f"A {task} model has no probabilities; leave out `probabilities`.")
        if self.interval is not None and task != "regression":
            raise ValueError("Only a quantity has an interval; leave out `interval`.")

    def of(self, batch: Batch) -> pl.DataFrame:
        X, head = batch.table, self.model.head
        columns = self._classes(X, head) if isinstance(head, Classes) else self._quantities(X, head)
        if self.novelty or self.model.task == "novelty":
            columns["novelty"] = pl.Series(self.model.novelty(X, self.n_jobs)).round(_PLACES)
        if self.status and self.model.guard:
            columns["status"] = pl.Series(
                self.model.status(X, self.n_jobs).tolist(), dtype=pl.String
            )
        kept = {f"{x.name}_input" if x.name in columns else x.name: x for x in batch.kept}
        return pl.DataFrame(kept | columns)

    def _classes(self, X: object, head: Classes) -> dict[str, pl.Series]:
        if head.task == "novelty":
            return {"prediction": pl.Series(self.model.predict(X, self.n_jobs).tolist())}
        codes, chances = classify(self.model, X, self.n_jobs)
        shown = {"probability": np.take_along_axis(chances, codes[:, None], 1)[:, 0]}
        if self.probabilities:
            shown |= {f"probability_{x}": y for x, y in zip(head.labels, chances.T, strict=True)}
        labels = pl.Series(head.labels, strict=False).gather(codes)
        return {"prediction": labels} | {x: pl.Series(y).round(_PLACES) for x, y in shown.items()}

    def _quantities(self, X: object, head: Quantities) -> dict[str, pl.Series]:
        suffixes = [f"_{name}" for name in head.names] if head.width > 1 else [""]
        names = [f"prediction{suffix}" for suffix in suffixes]
        values = self.model.predict(X, self.n_jobs).reshape(-1, head.width)
        if self.interval is not None:
            names += [f"{end}{suffix}" for suffix in suffixes for end in _ENDS]
            ends = self.model.predict_interval(X, self.interval, self.n_jobs)
            values = np.hstack([values, ends.reshape(len(values), -1)])
        return dict(zip(names, map(pl.Series, values.T), strict=True))

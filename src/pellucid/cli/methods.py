"""The estimators' arguments as options, and the estimator that they describe."""

import inspect
from collections.abc import Collection
from dataclasses import asdict, dataclass
from typing import Annotated, Any, Literal

import pellucid
from pellucid.tables.options import Task

Method = Literal["prototype", "rbf", "perceptron", "hard-core"]

ESTIMATORS: dict[Task, dict[Method, str]] = {  # each task's first method is its default
    "classification": {
        "prototype": "PrototypeClassifier",
        "rbf": "RBFClassifier",
        "perceptron": "PerceptronClassifier",
        "hard-core": "HardCoreClassifier",
    },
    "regression": {"rbf": "RBFRegressor", "perceptron": "PerceptronRegressor"},
}


@dataclass(frozen=True)
class Budgets:
    """Budgets"""

    max_bytes: Annotated[int | None, "The most bytes of constants that the network may need."] = (
        None
    )
    max_features: Annotated[int | None, "The most columns that the network may read."] = None
    max_seconds: Annotated[float | None, "Stop training after this long, scoring included."] = None


@dataclass(frozen=True)
class Costs:
    """What mistakes cost"""

    class_weight: Annotated[list[str] | None, "CLASS=WEIGHT, or balanced. May be repeated."] = None
    min_recall: Annotated[
        list[str] | None, "CLASS=0.95: find at least this share of a class. May be repeated."
    ] = None
    false_alarm_rate: Annotated[
        float | None, "The share of ordinary rows to flag as unfamiliar; 0.01 by default."
    ] = None

    def arguments(self, classes: Collection[Any]) -> dict[str, Any]:
        weights = self.class_weight
        return {
            "class_weight": "balanced"
            if weights == ["balanced"]
            else _by_class("--class-weight", weights, classes),
            "min_recall": _by_class("--min-recall", self.min_recall, classes),
            "false_alarm_rate": self.false_alarm_rate,
        }


@dataclass(frozen=True)
class Units:
    """Prototype and RBF networks"""

    algorithm: Annotated[
        str | None,
        "Prototype: refined or classic. RBF: evolution (classes), genetic (quantities), kmeans "
        "or interpolation.",
    ] = None
    max_error: Annotated[float | None, "The training error that stops classic growth."] = None
    n_units: Annotated[int | None, "How many RBF units; by default, validation decides."] = None
    basis: Annotated[
        str | None, "RBF: gaussian, thin_plate, multiquadric or inverse_multiquadric."
    ] = None
    refine: Annotated[bool | None, "Whether gradient descent tunes the RBF units."] = None


def make_estimator(method: Method | None, task: Task, *options: Any, **arguments: Any) -> Any:
    """`options` are dataclasses of further arguments. An argument of None keeps its default."""
    methods = ESTIMATORS[task]
    method = method or next(iter(methods))
    if method not in methods:
        raise ValueError(
            f"--method {method} predicts classes, but the target is a quantity. Use --method "
            f"{' or '.join(methods)}, or pass --task classification."
        )
    kind = getattr(pellucid, methods[method])
    for group in options:
        arguments |= asdict(group)
    given = {name: value for name, value in arguments.items() if value is not None}
    for name in given.keys() - inspect.signature(kind).parameters:
        raise ValueError(
            f"--{name.replace('_', '-')} does not apply to --method {method} for {task}."
        )
    return kind(**given)


def _by_class(option: str, pairs: list[str] | None, classes: Collection[Any]) -> Any:
    from pellucid.tables.spelling import finder
    from pellucid.tables.table import hint

    if not pairs:
        return None
    if not classes:
        raise ValueError(f"{option} is for classes, but the target is a quantity.")
    labels, found = sorted(classes), {}
    find = finder(names := list(map(str, labels)))
    for pair in pairs:
        name, equals, figure = pair.rpartition("=")
        try:
            value = float(figure.removesuffix("%")) / (100 if figure.endswith("%") else 1)
        except ValueError:
            equals = ""
        if not equals:
            raise ValueError(f"{option} takes CLASS=NUMBER, as in {names[0]}=0.9, not {pair!r}.")
        if (k := find(name)) is None:
            raise ValueError(f"{option}: the target has no class {name!r}{hint(name, names)}")
        found[labels[k]] = value
    return found

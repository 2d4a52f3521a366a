"""The methods by name, and the estimator that each is for each task. Nothing heavy is imported."""

import inspect
from typing import Any, Literal

import pellucid
from pellucid.errors import setting

Method = Literal["prototype", "rbf", "perceptron", "hard-core", "scorecard", "auto", "novelty"]
METHODS: dict[str, dict[Method, str]] = {  # each task's first method is its default
    "classification": {
        "prototype": "PrototypeClassifier",
        "rbf": "RBFClassifier",
        "perceptron": "PerceptronClassifier",
        "hard-core": "HardCoreClassifier",
        "scorecard": "ScorecardClassifier",
        "auto": "AutoClassifier",
    },
    "regression": {
        "rbf": "RBFRegressor",
        "perceptron": "PerceptronRegressor",
        "scorecard": "ScorecardRegressor",
        "auto": "AutoRegressor",
    },
    "novelty": {"novelty": "NoveltyDetector"},
}


def make_estimator(method: Method | None, task: str, **arguments: Any) -> Any:
    """An unfitted estimator. A method or an argument of None keeps its default."""
    methods = METHODS[task]
    method = method or next(iter(methods))
    if method not in methods:
        others = " or ".join(setting("method", name) for name in methods)
        raise ValueError(
            f"{setting('method', method)} predicts classes, but the target is a quantity. Use "
            f"{others}, or pass {setting('task', 'classification')}."
        )
    kind = getattr(pellucid, methods[method])
    given = {name: value for name, value in arguments.items() if value is not None}
    if foreign := sorted(given.keys() - inspect.signature(kind).parameters):
        takers = [
            setting("method", other)
            for other, name in methods.items()
            if foreign[0] in inspect.signature(getattr(pellucid, name)).parameters
        ]
        raise ValueError(
            f"{setting(foreign[0])} does not apply to {setting('method', method)} for {task}."
            + (f" It is for {' or '.join(takers)}." if takers else "")
        )
    return kind(**given)

"""Small, readable neural networks that size themselves.

Names load on first use, so that predicting never imports scikit-learn and `--help` imports nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pellucid import explain as explain
    from pellucid import export as export
    from pellucid.estimators.auto import AutoClassifier as AutoClassifier
    from pellucid.estimators.auto import AutoRegressor as AutoRegressor
    from pellucid.estimators.hard_core import HardCoreClassifier as HardCoreClassifier
    from pellucid.estimators.novelty import NoveltyDetector as NoveltyDetector
    from pellucid.estimators.perceptron import PerceptronClassifier as PerceptronClassifier
    from pellucid.estimators.perceptron import PerceptronRegressor as PerceptronRegressor
    from pellucid.estimators.prototype import PrototypeClassifier as PrototypeClassifier
    from pellucid.estimators.rbf import RBFClassifier as RBFClassifier
    from pellucid.estimators.rbf import RBFRegressor as RBFRegressor
    from pellucid.estimators.scorecard import ScorecardClassifier as ScorecardClassifier
    from pellucid.estimators.scorecard import ScorecardRegressor as ScorecardRegressor
    from pellucid.evaluate.comparison import Comparison as Comparison
    from pellucid.evaluate.comparison import compare as compare
    from pellucid.evaluate.held_out import HeldOutScore as HeldOutScore
    from pellucid.evaluate.held_out import held_out_score as held_out_score
    from pellucid.network.loading import load as load
    from pellucid.network.model import Model as Model
    from pellucid.network.signals.logs import cut_windows as cut_windows
    from pellucid.network.signals.logs import read_recordings as read_recordings
    from pellucid.network.signals.windows import Windows as Windows
    from pellucid.tables.reader import read_table as read_table

_HOMES = {
    "AutoClassifier": "estimators.auto",
    "AutoRegressor": "estimators.auto",
    "Comparison": "evaluate.comparison",
    "HardCoreClassifier": "estimators.hard_core",
    "HeldOutScore": "evaluate.held_out",
    "Model": "network.model",
    "NoveltyDetector": "estimators.novelty",
    "PerceptronClassifier": "estimators.perceptron",
    "PerceptronRegressor": "estimators.perceptron",
    "PrototypeClassifier": "estimators.prototype",
    "RBFClassifier": "estimators.rbf",
    "RBFRegressor": "estimators.rbf",
    "ScorecardClassifier": "estimators.scorecard",
    "ScorecardRegressor": "estimators.scorecard",
    "Windows": "network.signals.windows",
    "compare": "evaluate.comparison",
    "cut_windows": "network.signals.logs",
    "held_out_score": "evaluate.held_out",
    "load": "network.loading",
    "read_recordings": "network.signals.logs",
    "read_table": "tables.reader",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in ("explain", "export"):
        return import_module(f"pellucid.{name}")
    if name in _HOMES:
        return getattr(import_module(f"pellucid.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'pellucid' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "explain", "export"]

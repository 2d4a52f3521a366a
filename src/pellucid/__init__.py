"""Small, readable neural networks that size themselves.

Names load on first use, so that predicting never imports scikit-learn and `--help` imports nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pellucid import explain as explain
    from pellucid import export as export
    from pellucid.estimators.hard_core import HardCoreClassifier as HardCoreClassifier
    from pellucid.estimators.perceptron import PerceptronClassifier as PerceptronClassifier
    from pellucid.estimators.perceptron import PerceptronRegressor as PerceptronRegressor
    from pellucid.estimators.prototype import PrototypeClassifier as PrototypeClassifier
    from pellucid.estimators.rbf import RBFClassifier as RBFClassifier
    from pellucid.estimators.rbf import RBFRegressor as RBFRegressor
    from pellucid.network.loading import load as load
    from pellucid.network.model import Model as Model

_HOMES = {
    "HardCoreClassifier": "estimators.hard_core",
    "Model": "network.model",
    "PerceptronClassifier": "estimators.perceptron",
    "PerceptronRegressor": "estimators.perceptron",
    "PrototypeClassifier": "estimators.prototype",
    "RBFClassifier": "estimators.rbf",
    "RBFRegressor": "estimators.rbf",
    "load": "network.loading",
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

from sklearn.utils.estimator_checks import parametrize_with_checks

from pellucid import (
    HardCoreClassifier,
    PerceptronClassifier,
    PerceptronRegressor,
    PrototypeClassifier,
    RBFClassifier,
    RBFRegressor,
    ScorecardClassifier,
    ScorecardRegressor,
)
from pellucid.estimators.novelty import NoveltyDetector


@parametrize_with_checks(
    [
        PrototypeClassifier(),
        PrototypeClassifier(algorithm="classic"),
        PerceptronClassifier(),
        PerceptronRegressor(),
        HardCoreClassifier(),
        RBFClassifier(),
        RBFRegressor(),
        ScorecardClassifier(),
        ScorecardRegressor(),
        NoveltyDetector(),
    ],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": "weights are not repeated rows"
    },
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)

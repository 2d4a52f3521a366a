from sklearn.utils.estimator_checks import parametrize_with_checks

from pellucid import (
    HardCoreClassifier,
    NoveltyDetector,
    PerceptronClassifier,
    PerceptronRegressor,
    PrototypeClassifier,
    RBFClassifier,
    RBFRegressor,
    ScorecardClassifier,
    ScorecardRegressor,
)


@parametrize_with_checks(
    [
        PrototypeClassifier(),
        PrototypeClassifier(algorithm="classic"),
        PerceptronClassifier(),
        PerceptronRegressor(),
        HardCoreClassifier(),
        RBFClassifier(),
        RBFRegressor(),
        ScorecardClassifier(max_lines=4),
        ScorecardRegressor(max_lines=5),
        NoveltyDetector(),
    ],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": "weights are not repeated rows"
    },
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)

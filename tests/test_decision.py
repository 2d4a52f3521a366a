"""Cut-offs and class weights move the decision, and leave the probabilities true."""

import numpy as np
import pytest
from machines import readings
from scipy.special import expit

from pellucid import PrototypeClassifier, RBFClassifier, ScorecardClassifier, held_out_score, load


def patients(n_rows, seed=0):
    """Rows, their outcomes (one in seven) and their true risks."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 3))
    risk = expit(1.2 * X[:, 0] - 0.6 * X[:, 1] - 2.3)
    return X, np.where(rng.random(n_rows) < risk, "yes", "no"), risk


TRAIN, (NEW, OUTCOMES, RISKS) = patients(2000)[:2], patients(20_000, seed=1)


@pytest.mark.parametrize("weights", ["balanced", {"yes": 20}])
@pytest.mark.parametrize("kind", [PrototypeClassifier, RBFClassifier])
def test_class_weights_move_the_decision_but_not_the_risks(kind, weights):
    estimator = kind(class_weight=weights, n_jobs=1).fit(*TRAIN)
    stated, said = estimator.predict_proba(NEW)[:, 1], estimator.predict(NEW) == "yes"
    assert stated.mean() == pytest.approx(RISKS.mean(), abs=0.02)
    assert np.abs(stated - RISKS).mean() < 0.04
    ((answer, cutoff),) = estimator.model_.record.cutoffs
    assert answer == 1 and cutoff < 0.2 and np.mean(said == (stated >= cutoff)) > 0.999


@pytest.mark.parametrize("cutoff", [0.1, 0.7])
def test_a_threshold_is_the_probability_from_which_its_class_wins(cutoff):
    plain = PrototypeClassifier(n_jobs=1).fit(*TRAIN).predict_proba(NEW)
    estimator = PrototypeClassifier(threshold={"yes": cutoff}, n_jobs=1).fit(*TRAIN)
    np.testing.assert_allclose(estimator.predict_proba(NEW), plain, atol=2e-3)
    clear = np.abs(plain[:, 1] - cutoff) > 2e-3
    assert np.array_equal((estimator.predict(NEW) == "yes")[clear], plain[clear, 1] > cutoff)


@pytest.mark.parametrize("kind", [PrototypeClassifier, ScorecardClassifier])
def test_the_figures_of_a_min_recall_are_the_saved_models(kind):
    X, y = (part[:1000] for part in TRAIN)
    result = held_out_score(kind(min_recall={"yes": 0.8}, n_jobs=1), X, y, refit=True)
    record, said = result.estimator.model_.record, result.estimator.predict(NEW)
    (figures,), ((_, cutoff),) = record.recalls, record.cutoffs
    recall = np.mean(said[OUTCOMES == "yes"] == "yes")
    assert result.interval[0] < np.mean(said == OUTCOMES) < result.interval[1]
    assert figures.interval[0] < recall < figures.interval[1]
    most = 0.9 if kind is ScorecardClassifier else 0.87  # a scorecard moves by whole points
    assert 0.8 <= figures.recall < most and figures.confidence >= 0.8
    assert figures.recall == result.details.confusion[1][1] / figures.rows
    stated = result.estimator.predict_proba(NEW)[:, 1]
    assert np.mean((stated >= cutoff) == (said == "yes")) > 0.999


@pytest.mark.parametrize("estimator", [PrototypeClassifier(), RBFClassifier(n_units=10)])
def test_min_recall_holds_on_new_rows_and_leaves_probabilities_alone(estimator, tmp_path):
    train, (X, y) = readings(3000, noise=5.0), readings(20_000, seed=1, noise=5.0)
    plain = estimator.set_params(cv=2, n_jobs=1).fit(*train).model_
    estimator.set_params(min_recall={"strain": 0.95}).fit(*train).model_.save(tmp_path / "m.json")
    model = load(tmp_path / "m.json")
    before, after = ((m.predict(X)[y == "strain"] == "strain").mean() for m in (plain, model))
    assert before < 0.8 and 0.93 < after < 0.998
    np.testing.assert_allclose(model.predict_proba(X), plain.predict_proba(X), atol=2e-3)
    (figures,) = model.record.recalls
    assert figures.recall >= 0.95 > figures.recall_before
    assert figures.precision < figures.precision_before
    assert model.record.accuracy_before == plain.record.score.value > model.record.score.value


def test_min_recall_for_several_classes():
    X, y = readings(3000, noise=5.0)
    wanted = {"strain": 0.9, "heat": 0.8}
    said = PrototypeClassifier(min_recall=wanted, n_jobs=1).fit(X, y).predict(X)
    assert all((said[y == label] == label).mean() >= share for label, share in wanted.items())
    with pytest.raises(ValueError, match="at once"):
        PrototypeClassifier(min_recall={"strain": 0.99, "ok": 0.99}, n_jobs=1).fit(X, y)


def test_a_recall_that_few_rows_cannot_vouch_for_is_noted():
    model = PrototypeClassifier(min_recall={"heat": 0.99}).fit(*readings(150)).model_
    assert "too few" in model.record.notes[0]


def test_an_in_sample_score_is_that_of_the_saved_model():
    X, y = (part[:300] for part in TRAIN)
    estimator = PrototypeClassifier(algorithm="classic", max_error=0.1, threshold={"yes": 0.2})
    score = estimator.fit(X, y).model_.record.score
    assert (score.basis, score.value) == ("in-sample", estimator.score(X, y))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"min_recall": {"fire": 0.9}}, "classes are"),
        ({"min_recall": {"no": 95}}, "from 0 to 1"),
        ({"min_recall": 0.9}, "must be a dict"),
        ({"threshold": {"yes": 0}}, "between 0 and 1"),
        ({"threshold": {"yes": 0.2, "no": 0.8}}, "every class"),
        ({"threshold": {"yes": 0.2}, "min_recall": {"yes": 0.8}}, "only one"),
    ],
)
def test_a_mistaken_cost_is_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        PrototypeClassifier(**arguments).fit(*TRAIN)

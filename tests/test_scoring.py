"""The accumulators of scores, against scikit-learn and SciPy."""

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

from pellucid.network import scoring
from pellucid.network.heads import softmax
from pellucid.network.record import ROUND_CUTOFFS
from pellucid.network.scoring import ClassScorer, Predictions, QuantityScorer
from pellucid.network.uncertainty import student


def guesses(n_rows, shares, seed=0):
    """Probabilities with many ties, and classes that are drawn from them."""
    rng = np.random.default_rng(seed)
    chances = softmax(np.log(shares) + rng.normal(size=(n_rows, len(shares))).round())
    truth = (chances.cumsum(1) < rng.random((n_rows, 1))).sum(1)
    return Predictions(truth, chances.argmax(1), chances)


def scored(said):
    kind = QuantityScorer if said.probabilities is None else ClassScorer
    width = (said.truth if said.probabilities is None else said.probabilities).shape[1]
    return kind(width).add(said).score("held-out", "")


@pytest.mark.parametrize("shares", [[0.9, 0.1], [0.05, 0.95], [0.6, 0.1, 0.3]])
def test_figures_for_classes_are_those_of_scikit_learn(shares):
    truth, answers, chances, *_ = said = guesses(700, shares)
    score, flags = scored(said), np.eye(len(shares))[truth]
    shown = [np.argmin(shares)] if len(shares) == 2 else slice(None)
    pair = flags[:, shown], chances[:, shown]
    assert score.auc == pytest.approx(metrics.roc_auc_score(*pair))
    assert score.average_precision == pytest.approx(metrics.average_precision_score(*pair))
    assert score.log_loss == pytest.approx(metrics.log_loss(truth, chances))
    assert np.array_equal(score.confusion, metrics.confusion_matrix(truth, answers))
    wilson = stats.binomtest(int((truth == answers).sum()), 700).proportion_ci(method="wilson")
    assert score.interval == pytest.approx(wilson, abs=1e-4)

    risk = score.risks[0]
    own, chance = truth == risk.answer, chances[:, risk.answer]
    assert risk.answer == np.argmin(shares) and set(ROUND_CUTOFFS) < set(risk.cutoffs)
    for cutoff, found, false in zip(risk.cutoffs, risk.found, risk.false_alarms, strict=True):
        assert (found, false) == ((chance[own] >= cutoff).sum(), (chance[~own] >= cutoff).sum())
    rows, stated, observed = np.transpose(risk.calibration)
    assert (rows @ stated, rows @ observed) == pytest.approx((chance.sum(), own.sum()))


def test_intervals_for_ranks_hold_the_truth():
    truth = scored(guesses(100_000, [0.93, 0.07]))
    runs = [scored(guesses(400, [0.93, 0.07], seed)) for seed in range(1, 201)]
    for name in ("auc", "average_precision"):
        low, high = np.transpose([getattr(run, f"{name}_interval") for run in runs])
        assert 0.9 <= np.mean((low <= getattr(truth, name)) & (getattr(truth, name) <= high)) < 1


def test_figures_for_quantities_are_those_of_scikit_learn():
    rng = np.random.default_rng(0)
    truth = rng.normal(size=(30, 2)) + np.array([0, 1e9])
    answers = truth + rng.standard_t(2, (30, 2)) * [0.01, 0.1]
    score, each = scored(Predictions(truth, answers)), {"multioutput": "raw_values"}
    assert score.target_r2 == pytest.approx(metrics.r2_score(truth, answers, **each))
    assert score.value == pytest.approx(metrics.r2_score(truth, answers))
    for name, metric in (
        ("rmse", metrics.root_mean_squared_error),
        ("median_error", metrics.median_absolute_error),
    ):
        assert getattr(score, name) == pytest.approx(metric(truth, answers, **each), rel=1e-4)
    assert score.interval[0] < score.value < score.interval[1] < 1


def test_batches_past_the_memory_bound_give_the_same_score(monkeypatch):
    classes = guesses(8000, [0.7, 0.3])
    quantities = Predictions(classes.truth[:, None] * 1.0, classes.probabilities[:, 1:])
    wholes = scored(classes), scored(quantities)
    monkeypatch.setattr(scoring, "MOST_CELLS", 3000)
    scorers = ClassScorer(2), QuantityScorer(1)
    for said, whole, scorer in zip((classes, quantities), wholes, scorers, strict=True):
        for start in range(0, 8000, 701):
            scorer.add(said.take(slice(start, start + 701)))
        score = scorer.score("held-out", "")
        assert scorer.step > 1 and score.confusion == whole.confusion
        assert score.value == pytest.approx(whole.value)
        assert score.interval == pytest.approx(whole.interval, abs=0.003)
        assert score.auc == pytest.approx(whole.auc, abs=0.03)


def test_unknown_classes_are_mistakes_and_flagged_misses_are_counted():
    truth, answers = np.array([0, 0, 1, 1, 1, -1]), np.array([0, 1, 0, 0, 1, 1])
    flagged = np.array([1, 0, 1, 1, 0, 1], bool)
    score = scored(Predictions(truth, answers, np.eye(2)[answers], flagged=flagged))
    assert (score.value, score.rows, score.flagged, score.caught) == (2 / 6, 6, 4, (0, 2))


def test_a_perfect_score_on_few_subjects_is_not_a_sure_one():
    truth = np.arange(800) // 400
    perfect = Predictions(truth, truth, np.eye(2)[truth])
    assert scored(perfect).interval[0] > 0.99 and scored(perfect).interval[1] == 1
    few = scored(perfect._replace(units=np.arange(800) // 100))
    assert few.interval[0] < 0.7 and few.units == 8


def test_students_t_is_scipys():
    for freedom in (2, 4, 11, 1000):
        assert student(freedom) == pytest.approx(stats.t.ppf(0.975, freedom), rel=0.01)

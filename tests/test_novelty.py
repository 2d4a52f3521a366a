import numpy as np
import pytest
from machines import readings
from numpy.testing import assert_allclose, assert_array_equal
from reference import outputs

from pellucid import NoveltyDetector, load

HEALTHY, NEW = readings(3000)[0], readings(10_000, seed=1)[0]


@pytest.mark.parametrize("rate", [0.01, 0.1])
def test_new_healthy_rows_raise_alarms_at_the_chosen_rate(rate):
    alarms = NoveltyDetector(false_alarm_rate=rate).fit(HEALTHY).predict(NEW) == -1
    assert rate / 2 < alarms.mean() < 2 * rate


@pytest.mark.parametrize(
    "fault", [{"hum": 15.0}, {"hum": np.nan}, {"grade": "XL"}, {"torque": 35.0, "speed": 1200.0}]
)
def test_faults_raise_an_alarm(fault):
    assert (NoveltyDetector().fit(HEALTHY).predict(NEW[:200].assign(**fault)) == -1).all()


def test_the_number_rises_with_the_fault_and_every_answer_follows_it(tmp_path):
    detector = NoveltyDetector().fit(HEALTHY)
    detector.model_.save(tmp_path / "model.json")
    model, rows = (
        load(tmp_path / "model.json"),
        NEW.iloc[[0] * 40].assign(hum=np.arange(2, 22, 0.5)),
    )
    novelty = model.novelty(rows)
    assert model.task == "novelty" and (np.diff(novelty) > 0).all() and novelty[0] < 1 < novelty[-1]
    assert_allclose(novelty, -outputs(model.network, model.values(rows))[:, 0], rtol=1e-4)
    assert_array_equal(model.predict(rows), np.where(novelty > 1, "alarm", "normal"))
    assert_array_equal(model.status(rows), np.where(novelty > 1, "unfamiliar", "ok"))
    assert_array_equal(detector.predict(rows), np.where(novelty > 1, -1, 1))


def test_a_slow_series_is_held_out_in_stretches():
    rng = np.random.default_rng(0)
    X = np.repeat(rng.normal(size=(600, 6)), 30, axis=0) + 0.05 * rng.normal(size=(18_000, 6))
    detector = NoveltyDetector(false_alarm_rate=0.1).fit(X[:1800])
    assert 0.03 < (detector.predict(X[1800:]) == -1).mean() < 0.2


def test_budgets_hold():
    assert NoveltyDetector(max_bytes=200).fit(HEALTHY).model_.size_bytes <= 200
    model = NoveltyDetector(max_features=2).fit(HEALTHY).model_
    assert len(model.features) - len(model.unused_features) == 2
    with pytest.raises(ValueError, match="too small"):
        NoveltyDetector(max_bytes=20).fit(HEALTHY)

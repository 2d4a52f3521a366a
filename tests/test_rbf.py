import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import BASES
from sklearn.datasets import load_diabetes, load_digits, make_blobs, make_circles
from sklearn.linear_model import RidgeClassifier, RidgeCV
from sklearn.model_selection import train_test_split

import pellucid
from pellucid import RBFClassifier, RBFRegressor
from pellucid.learn.rbf import genetic

LOCAL = ("gaussian", "inverse_multiquadric")
SEARCHES = [
    (RBFClassifier, "evolution"),
    (RBFClassifier, "kmeans"),
    (RBFRegressor, "genetic"),
    (RBFRegressor, "kmeans"),
]
EXACT = [(RBFClassifier, "interpolation"), (RBFRegressor, "interpolation")]
WAYS = [(*way, refine) for way in SEARCHES for refine in (False, True)]
WAYS += [(*way, False) for way in EXACT]


@pytest.fixture(autouse=True)
def short_searches(monkeypatch):
    monkeypatch.setattr(genetic, "_GENERATIONS", 60)


def problem(kind, n_rows, seed=0):
    if kind is RBFClassifier:
        return make_circles(n_rows, noise=0.05, factor=0.5, random_state=seed)
    X = np.random.default_rng(seed).uniform(-2, 2, (n_rows, 2))
    return X, 500 + 30 * np.sin(X[:, 0]) * np.cos(X[:, 1])


@pytest.mark.parametrize("basis", BASES)
@pytest.mark.parametrize(("kind", "algorithm", "refine"), WAYS)
def test_every_basis_learns_or_is_refused(kind, algorithm, refine, basis):
    n_units = "auto" if algorithm == "interpolation" else 20
    network = kind(algorithm=algorithm, refine=refine, basis=basis, n_units=n_units)
    if algorithm == "evolution" and basis not in LOCAL:
        with pytest.raises(ValueError, match="grows with distance"):
            network.fit(*problem(kind, 300))
        return
    assert network.fit(*problem(kind, 300)).score(*problem(kind, 500, seed=1)) > 0.9
    distance, activation, _ = network.model_.network.layers
    assert activation.kind == basis
    assert len(distance.centres) == (300 if n_units == "auto" else 20)


@pytest.mark.parametrize("basis", BASES)
def test_interpolation_is_exact_and_averages_duplicate_rows(basis):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(80, 3)), rng.normal(size=(80, 2))
    network = RBFRegressor(algorithm="interpolation", basis=basis)
    network.fit(np.vstack([X, X[:10]]), np.vstack([y, y[:10] + 2]))
    assert_allclose(network.predict(X), y + (np.arange(80) < 10)[:, None], atol=0.01)
    assert network.model_.network.widths[1] == 80


def test_interpolation_limits_distinct_rows_only():
    x = np.arange(20_000.0)[:, None]
    network = RBFRegressor(algorithm="interpolation")
    assert network.fit(x % 7, x[:, 0] % 7).score(x % 7, x[:, 0] % 7) > 0.9999
    for large in (x, x.clip(15_000)):
        with pytest.raises(ValueError, match=r"limit of 4,000.*kmeans"):
            network.fit(large, x[:, 0])


@pytest.mark.parametrize(
    ("network", "message"),
    [
        (RBFClassifier(algorithm="genetic"), "algorithm must be one of 'evolution'"),
        (RBFRegressor(algorithm="evolution"), "algorithm must be one of 'genetic'"),
        (RBFRegressor(basis="cubic"), "basis must be one of"),
        (RBFRegressor(n_units=0), "from 1 to 2000"),
        (RBFRegressor(n_units="many"), "n_units"),
        (RBFRegressor(refine="no"), "True or False"),
        (RBFRegressor(algorithm="interpolation", n_units=5), "cannot be set"),
        (RBFRegressor(n_units=30, max_bytes=20), "the least that would do"),
    ],
)
def test_bad_arguments_are_refused_with_the_reason(network, message):
    with pytest.raises(ValueError, match=message):
        network.fit(*problem(RBFClassifier, 40))


def awkward_tables():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(40, 2))
    return {
        "two rows": x[:2],
        "identical rows": np.ones((40, 2)),
        "near twins": np.repeat(x[:4], 10, 0) + 1e-7 * x,
        "collinear": x[:, :1] * [1, 2, -1],
        "huge and tiny": x * [1e200, 1e-200],
        "an outlier": np.vstack([x, [1e30, 0]]),
        "only gaps": np.full((40, 2), np.nan),
        "wider than tall": rng.normal(size=(8, 60)),
        "mixed": pd.DataFrame(
            {
                "size": np.where(x[:, 0] > 1, np.nan, x[:, 0]),
                "colour": rng.choice(np.array(["red", "007", None], object), 40),
                "worn": x[:, 1] > 0,
                "empty": None,
            }
        ),
    }


@pytest.mark.parametrize(("kind", "algorithm", "refine"), WAYS)
@pytest.mark.parametrize("name", awkward_tables())
def test_awkward_tables_give_finite_models(kind, algorithm, refine, name):
    X = awkward_tables()[name]
    basis = "thin_plate" if algorithm == "kmeans" else "gaussian"
    network = kind(algorithm=algorithm, refine=refine, basis=basis).fit(X, np.arange(len(X)) % 2)
    assert abs(network.model_.scores(X)).max() < 1000


@pytest.mark.parametrize(("kind", "algorithm", "refine"), WAYS[:8])
@pytest.mark.parametrize("n_units", [1, 30])
def test_one_unit_or_more_units_than_rows(kind, algorithm, refine, n_units):
    X = np.arange(6.0)[:, None]
    network = kind(algorithm=algorithm, refine=refine, n_units=n_units).fit(X, X[:, 0] // 3)
    assert network.model_.network.widths[1] == n_units
    assert n_units == 1 or network.score(X, X[:, 0] // 3) > 0.5


@pytest.mark.parametrize(("kind", "algorithm", "refine"), [w for w in WAYS if w[0] is RBFRegressor])
def test_a_constant_target_is_given_back(kind, algorithm, refine):
    X = problem(kind, 50)[0]
    network = kind(algorithm=algorithm, refine=refine).fit(X, np.full(50, 7.25))
    assert_array_equal(network.predict(10 * X), 7.25)


def test_several_outputs_keep_their_scales_through_the_model_file(tmp_path):
    X, y = problem(RBFRegressor, 300)
    Y = np.column_stack([y, 1e-6 * X[:, 0] ** 2, np.zeros(300)])
    network = RBFRegressor().fit(X, Y)
    network.model_.save(tmp_path / "model.json")
    answers = pellucid.load(tmp_path / "model.json").predict(X)
    assert_array_equal(answers, network.predict(X))
    assert ((answers - Y).std(0) <= 0.05 * Y.std(0)).all()


@pytest.mark.parametrize("refine", [False, True])
def test_a_harder_table_gets_more_units(refine):
    X = np.random.default_rng(0).uniform(-1, 1, (1500, 2))
    easy, hard = X[:, 0] + np.random.default_rng(1).normal(size=1500) > 0, np.sin(7 * X).prod(1) > 0
    few, many = (RBFClassifier(refine=refine).fit(X, y).model_ for y in (easy, hard))
    assert few.network.widths[-2] < many.network.widths[-2]
    assert many.record.score.basis == "validation" and many.record.score.value > 0.9


def test_budgets_hold():
    X, test_X, y, test_y = train_test_split(*load_digits(return_X_y=True), random_state=0)
    network = RBFClassifier(max_bytes=1500, max_features=30).fit(X, y)
    assert network.model_.size_bytes <= 1500 and len(network.model_.network.used_columns) <= 30
    assert network.score(test_X, test_y) > 0.9


def test_a_small_noisy_table_is_not_memorised():
    X, test_X, y, test_y = train_test_split(*load_diabetes(return_X_y=True), random_state=0)
    ours, linear = (m.fit(X, y).score(test_X, test_y) for m in (RBFRegressor(), RidgeCV()))
    assert ours > linear - 0.04


@pytest.mark.parametrize(("kind", "algorithm", "refine"), WAYS)
def test_weights_decide_between_conflicting_rows(kind, algorithm, refine):
    X, y = np.tile(np.linspace(0, 1, 40), 2)[:, None], np.arange(80) // 40
    weights = np.where((X[:, 0] > 0.5) == y, 20, 1)
    network = kind(algorithm=algorithm, refine=refine).fit(X, y, sample_weight=weights)
    assert_allclose(network.predict(X[[8, 31]]), [0, 1], atol=0.25)


@pytest.mark.parametrize("kind", [RBFClassifier, RBFRegressor])
def test_only_the_seed_changes_the_model(kind):
    one, two, other = (
        kind(n_jobs=n, random_state=seed).fit(*problem(kind, 100)).model_.hash
        for n, seed in ((1, 0), (2, 0), (1, 1))
    )
    assert one == two != other


def test_threads_change_nothing_on_a_table_that_is_trained_in_shards():
    X = np.random.default_rng(0).normal(size=(55_000, 2))
    one, two = (RBFRegressor(n_units=2, n_jobs=n).fit(X, np.tanh(X[:, 0])) for n in (1, 2))
    assert one.model_.hash == two.model_.hash
    assert one.score(X, np.tanh(X[:, 0])) > 0.99


@pytest.mark.parametrize(("kind", "algorithm", "refine"), WAYS[:8])
def test_no_time_still_gives_a_model(kind, algorithm, refine):
    X, y = problem(kind, 600)
    model = kind(algorithm=algorithm, refine=refine, max_seconds=0).fit(X, y).model_
    assert len({trial.units for trial in model.record.trials}) == 1


@pytest.fixture(scope="module")
def example():
    return runpy.run_path(str(Path(__file__).parents[1] / "examples" / "mackey_glass.py"))


def test_the_genetic_search_and_refinement_each_beat_kmeans(example):
    series = example["mackey_glass"](2100)
    train, test = (example["table"](series, example[times]) for times in ("TRAIN", "TEST"))
    plain, bred, refined = (
        np.sqrt(1 - RBFRegressor(n_units=25, algorithm=a, refine=r).fit(*train).score(*test))
        for a, r in (("kmeans", False), ("genetic", False), ("genetic", True))
    )
    assert bred < 0.7 * plain and refined < 0.25 * plain


def test_the_example_draws_its_forecast(example, tmp_path, capsys):
    example["main"](str(tmp_path / "forecast.png"))
    assert (tmp_path / "forecast.png").read_bytes().startswith(b"\x89PNG")
    assert "50 units" in capsys.readouterr().out


@pytest.mark.parametrize("algorithm", ["evolution", "kmeans"])
def test_rounding_spares_an_unrefined_network_of_many_classes(algorithm):
    X, y = make_blobs(1500, 10, centers=25, cluster_std=4, random_state=0)
    network = RBFClassifier(algorithm=algorithm, n_units=30, refine=False).fit(X, y)
    assert network.score(X, y) > RidgeClassifier().fit(X, y).score(X, y)

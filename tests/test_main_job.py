"""From a file to a verified export. `make oldest` also runs this on the oldest dependencies."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
import soundfile
from commands import run
from toolchains import need

import pellucid

PUMP = pl.read_csv(Path(__file__).parents[1] / "examples" / "pump.csv")


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def verified(model, *data, targets=("c", "c-int", "onnx")):
    need("cc")
    for target in targets:
        assert run("export", model, "--to", target, "-o", target).code == 0
        assert run("verify", target, *data, "--json").json["passed"]


def test_every_format_gives_one_model_and_its_exports_verify():
    PUMP.write_csv("pump.csv")
    PUMP.write_excel("pump.xlsx")
    PUMP.write_parquet("pump.parquet")
    fits = [run("fit", f"pump.{end}", "--json").json for end in ("xlsx", "parquet", "csv")]
    assert len({fit["score"] for fit in fits}) == 1 and fits[0]["score"] > 0.9
    answers = pl.read_csv(run("predict", "pump.json", "pump.xlsx").out.encode())["prediction"]
    assert answers.to_list() == pellucid.load("pump.json").predict(PUMP).tolist()
    assert run("report", "pump.json", "pump.csv").code == 0
    verified("pump.json", "pump.csv")


def test_columns_of_mixed_integer_types():
    rng = np.random.default_rng(0)
    kinds = {"a": np.uint64, "b": np.int8, "c": np.int64, "d": np.uint16}
    X = pl.DataFrame({name: rng.integers(100, size=300).astype(x) for name, x in kinds.items()})
    y = X["a"].to_numpy() + 2.0 * X["b"].to_numpy()
    model = pellucid.RBFRegressor(n_units=4).fit(X, y)
    assert model.score(X, y) > 0.99
    assert (model.predict(X) == model.predict(X.cast(pl.Float64).to_numpy())).all()


def test_sound_files_to_a_scorecard_in_firmware():
    rng, time = np.random.default_rng(0), np.arange(2048) / 8000
    Path("sounds").mkdir()
    for k in range(12):
        label, pitch = [("low", 500), ("high", 2000)][k % 2]
        samples = np.sin(2 * np.pi * pitch * time) / 4 + rng.normal(size=len(time)) / 20
        soundfile.write(f"sounds/{label}_{k}.wav", samples, 8000)
    fit = run("fit", "sounds", "--window", 128, "--method", "scorecard", "--json").json
    assert fit["score"] == 1
    verified("sounds.json", "sounds", targets=("c", "c-int"))

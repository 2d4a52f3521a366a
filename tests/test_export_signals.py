"""Exports that take samples, built and run."""

import re
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace
from recordings import EVERY_MEASURE, hum
from toolchains import need, shell

from pellucid import PrototypeClassifier, RBFRegressor, export
from pellucid.export.signals import reference
from pellucid.export.signals.probes import made_up_windows
from pellucid.network.signals.feature import Feature
from pellucid.network.signals.stage import Channel, Signals
from pellucid.network.signals.windows import as_windows

CHANNELS = (Channel("x */", deviation=150), Channel("y", 0.5, 256, 300, 50))


@cache
def every_measure(whole, quantities=False):
    """A model with every kind of feature, and windows for it."""
    rng = np.random.default_rng(0)
    labels = np.arange(90) % 3
    lengths = rng.integers(50, 140, 90) if whole else np.full(90, 100)
    windows = as_windows(
        [hum(rng, n, 0.06 + k / 20, 300 * k) for n, k in zip(lengths, labels, strict=True)]
    )
    stage = Signals(CHANNELS, EVERY_MEASURE, 100, whole, hop=0 if whole else 30, rate=200.0)
    estimator = RBFRegressor() if quantities else PrototypeClassifier()
    y = np.column_stack([labels, -labels]) if quantities else labels
    return replace(estimator.fit(stage.table(windows), y).model_, signals=stage), windows


@pytest.mark.parametrize("whole", [False, True])
@pytest.mark.parametrize("to", [export.to_c, export.to_c_int, export.to_onnx])
def test_an_export_agrees_from_samples_to_the_answer(to, whole, tmp_path, monkeypatch):
    need("gcc")
    strict = "-Wall -Wextra -Wconversion -Wshadow -Wdouble-promotion -pedantic -Werror"
    monkeypatch.setenv("CC", "gcc -O0 -fsanitize=undefined,address -fno-sanitize-recover=all")
    model, windows = every_measure(whole)
    to(model, "fan").write(tmp_path)
    for X in (None, windows):
        (verdict,) = export.verify(tmp_path, X)
        assert verdict.problems == []
    if to is not export.to_onnx:
        shell("gcc", "-std=c99", *strict.split(), "-c", "fan.c", cwd=tmp_path)


@pytest.mark.parametrize("to", [export.to_c, export.to_c_int])
def test_quantities_run_on_a_chip(to, tmp_path):
    need("arm-none-eabi-gcc", "qemu-system-arm")
    to(every_measure(False, quantities=True)[0], "fan").write(tmp_path)
    (verdict,) = export.verify(tmp_path, chip="cortex-m4")
    assert verdict.problems == []


@pytest.mark.parametrize(
    ("to", "right", "wrong", "said"),
    [
        (export.to_c, "cubes += square * z", "cubes += square", "skewness"),
        (export.to_c_int, "cubes += (int64_t)square * z", "cubes += square", "measurements"),
        (export.to_c_int, "= FAN_WINDOW - FAN_HOP;", "= FAN_WINDOW - FAN_HOP - 1;", "pushed"),
    ],
)
def test_verify_finds_a_changed_feature(to, right, wrong, said, tmp_path):
    need("gcc")
    to(every_measure(False)[0], "fan").write(tmp_path)
    source = tmp_path / "fan.c"
    source.write_text(source.read_text().replace(right, wrong))
    (verdict,) = export.verify(tmp_path)
    assert said in verdict.problems[0]


LONG = (
    Feature("power", frame=4096, low=2, high=2),
    Feature("centroid", frame=4096, low=2040, high=2047),
    Feature("power", 0, (8, -8), 3, frame=8, low=2, high=3),
    Feature("kurtosis", 0, (8, -8)),
    Feature("skewness", 0, (8, -8)),
    Feature("deviation", 0, (8, -8)),
    Feature("correlation", 0, other=1),
)


@pytest.mark.parametrize(("features", "window"), [(EVERY_MEASURE, 100), (LONG, 65_536)])
def test_whole_numbers_measure_what_floats_do_up_to_full_scale(features, window):
    stage = Signals((Channel("x", deviation=900), Channel("y", deviation=900)), features, window)
    windows = made_up_windows(stage, extremes=True)[np.r_[1:4, -9:0]]
    windows = as_windows(reference.counts_of(stage, np.asarray(windows)))
    starts, steps = np.array([reference.meaning(stage, f) for f in features]).T
    found, wanted = starts + steps * reference.measurements(stage, windows), stage.table(windows)
    # The lowest bin of the longest frame keeps only 8 bits of each sample, so it has 0.2 dB.
    decibels = 0.2 if window > 4096 else 0.05
    smooth = [not f.frame for f in features]
    np.testing.assert_allclose(found[:, smooth], wanted[:, smooth], rtol=0.01, atol=0.02)
    np.testing.assert_allclose(found[:3], wanted[:3], rtol=2e-3, atol=decibels)
    for j, f in enumerate(features):
        if f.measure == "power":
            assert found[:, j].max() == pytest.approx(wanted[:, j].max(), abs=0.05)


def test_the_fan_example_streams_samples_on_an_emulated_board(tmp_path):
    need("make", "arm-none-eabi-gcc", "qemu-system-arm")
    example = Path(__file__).parents[1] / "examples" / "fan"
    tools = (
        f"BUILD={tmp_path}",
        f"PYTHON={sys.executable}",
        f"PELLUCID={Path(sys.executable).with_name('pellucid')}",
    )
    said = shell("make", "-s", "-C", example, *tools)
    answers = re.findall(r"^(healthy|unbalanced|bearing)\b", said.partition("test passed")[2], re.M)
    assert answers == ["healthy"] * 4 + ["unbalanced"] * 4 + ["bearing"] * 4

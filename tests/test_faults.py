"""What goes wrong around a command gives no traceback, and leaves earlier files whole."""

import multiprocessing
import os
import resource
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from commands import run
from numpy.testing import assert_array_equal

import pellucid

PROGRAM = [sys.executable, "-c", "from pellucid.cli import main; main()"]
X = np.random.default_rng(0).normal(size=(40_000, 2))
EARLIER = "prediction\nearlier\n"


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = pl.DataFrame(X)
    table.write_csv("rows.csv")
    fitted = pellucid.PrototypeClassifier(algorithm="classic").fit(table[:50], X[:50, 0] > 0)
    fitted.model_.save("model.json")
    Path("out.csv").write_text(EARLIER)
    return fitted.model_


def test_a_full_disk_leaves_the_earlier_file(model):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, limits[1]))
    try:
        result = run("predict", "model.json", "rows.csv", "-o", "out.csv")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (result.code, result.err) == (2, "Error: File too large: out.csv\n")
    assert Path("out.csv").read_text() == EARLIER
    assert len(list(Path().iterdir())) == 3


def test_an_output_that_is_an_input_is_refused_even_through_a_link(model):
    Path("link.csv").hardlink_to("rows.csv")
    for name in ("rows.csv", "link.csv", "model.json"):
        assert "both read and written" in run("predict", "model.json", "rows.csv", "-o", name).err


def test_a_closed_pipe_ends_quietly_and_predicting_imports_no_scikit_learn(model):
    command = [*PROGRAM[:1], "-X", "importtime", *PROGRAM[1:], "predict", "model.json", "rows.csv"]
    with (
        Path("log").open("w") as log,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log) as process,
    ):
        assert process.stdout.readline().startswith(b"prediction")
        process.stdout.close()
    lines = Path("log").read_text().splitlines()
    assert process.returncode == 141
    assert all(line.startswith("import time") and "sklearn" not in line for line in lines)


def test_help_imports_nothing_heavy():
    command = [*PROGRAM[:1], "-X", "importtime", *PROGRAM[1:], "fit", "--help"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert not {"numpy", "polars", "numba", "sklearn"} & set(imports.split())


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_a_kill_mid_write_leaves_the_earlier_file(model, how):
    command = [*PROGRAM, "predict", "model.json", "-", "-o", "out.csv"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        while process.poll() is None and not list(Path().glob(".*.part")):
            time.sleep(0.02)
        process.send_signal(how)
        assert not process.communicate()[1]
    assert Path("out.csv").read_text() == EARLIER
    assert how == signal.SIGKILL or not list(Path().glob(".*.part"))


def test_threads_and_a_forked_child_predict_alike(model):
    expected = model.predict(X)
    fresh = pellucid.load("model.json")
    with ThreadPoolExecutor(8) as pool:
        for answers in pool.map(fresh.predict, [X] * 16):
            assert_array_equal(answers, expected)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: assert_array_equal(fresh.predict(X, n_jobs=2), expected), daemon=True
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_first_runs_share_a_cache_or_do_without_one(tmp_path):
    """Two start at once on an empty cache, and files block every cache folder of a third."""
    (tmp_path / "tiny.py").write_text(
        "from pellucid.kernels.jit import kernel\nprint(kernel(lambda x: x + 1)(1))\n"
    )
    (blocked := tmp_path / "__pycache__").touch()
    nowhere = {"NUMBA_CACHE_DIR": "", "XDG_CACHE_HOME": str(blocked), "HOME": str(blocked)}
    shared = {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    processes = [
        subprocess.Popen(
            [sys.executable, tmp_path / "tiny.py"], env=os.environ | own, stdout=subprocess.PIPE
        )
        for own in (shared, shared, nowhere)
    ]
    assert [process.communicate()[0] for process in processes] == [b"2\n"] * 3
    assert list((tmp_path / "cache").rglob("*.nbi"))


def test_a_damaged_cache_costs_one_recompilation(tmp_path):
    (tmp_path / "tiny.py").write_text(
        "from pellucid.kernels.jit import kernel\n"
        "add = kernel(lambda x: x + 1)\n"
        "print(add(1), len(add.stats.cache_hits))\n"
    )

    def answer():
        own = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        return subprocess.check_output([sys.executable, tmp_path / "tiny.py"], env=own)

    answer()
    for ending in ("nbc", "nbi"):
        for path in (tmp_path / "cache").rglob(f"*.{ending}"):
            path.write_bytes(path.read_bytes()[:40])
        assert answer() == b"2 0\n"
    assert answer() == b"2 1\n"

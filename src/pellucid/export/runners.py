"""Building and running exported code with the tools on this machine."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pellucid.export.bundle import Check
from pellucid.export.integer import IntegerNetwork
from pellucid.export.render import render
from pellucid.export.verilog import vector_file
from pellucid.network.layers import Array

_ICARUS_CYCLES = 500_000  # past this, Verilator repays the time that it takes to build


class Broken(Exception):
    """The export does not build or does not run."""


class Ran(NamedTuple):
    tool: str
    answers: Array  # (rows, numbers)
    text: str


def _tool(name: str, purpose: str) -> str:
    if not shutil.which(name):
        raise FileNotFoundError(f"{name} was not found; install it to {purpose}.")
    return name


def _run(folder: str, *command: str | Path) -> str:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    if done.returncode:
        said = (done.stderr or done.stdout).strip().splitlines()[:12]
        raise Broken("\n".join([f"{Path(command[0]).name} ended with {done.returncode}.", *said]))
    return done.stdout


def run_c(check: Check, folder: Path, rows: Array) -> Ran:
    """All that the export says of each row of floats, in the order of `harness.c.j2`."""
    found = next(filter(shutil.which, ("cc", "gcc", "clang")), "cc")
    compiler = _tool(os.environ.get("CC") or found, "run C, or name a compiler in CC")
    harness = render("harness.c", check.model, check.name, whole=check.integers is not None)
    with tempfile.TemporaryDirectory() as work:
        Path(work, "harness.c").write_text(harness)
        rows.astype(np.float32).tofile(Path(work, "rows"))
        sources = ("harness.c", folder / check.main_file)
        _run(work, compiler, "-std=c99", "-O1", "-iquote", folder, *sources, "-o", "run", "-lm")
        labels = _run(work, Path(work, "run"))
        return Ran(compiler, np.fromfile(Path(work, "answers")).reshape(len(rows), -1), labels)


def run_verilog(check: Check, integers: IntegerNetwork, folder: Path, values: Array) -> Ran:
    """The export's own bench on these rows. The answers are as `verilog.answers` gives them."""
    bench, model = f"{check.name}_tb", check.model
    sources = (folder / f"{bench}.v", folder / check.main_file)
    long = check.cycles * len(values) > _ICARUS_CYCLES
    settings = (f"ROWS={len(values)}", "TRACE=1")
    with tempfile.TemporaryDirectory() as work:
        Path(work, f"{bench}.hex").write_text(vector_file(model, integers, values))
        if all(map(shutil.which, ("verilator", "make", "g++"))) and (
            long or not shutil.which("iverilog")
        ):
            tool, options = "verilator", [f"-G{setting}" for setting in settings]
            _run(work, tool, "--binary", "-Wno-fatal", "-o", "run", *options, *sources)
            text = _run(work, Path(work, "obj_dir", "run"))
        else:
            tool = _tool("iverilog", "simulate Verilog")
            _run(work, tool, "-g2005", "-o", "run", *(f"-P{bench}.{s}" for s in settings), *sources)
            text = _run(work, "vvp", "-n", "run")
    classifies = model.task == "classification"
    words = np.full((len(values) * (1 if classifies else model.head.width), 2), np.nan)
    for index, *found in re.findall(r"^Answer (\d+) (\d+) (-?\d+)$", text, re.MULTILINE):
        words[int(index)] = found
    ending = re.search("^(PASS|FAIL).*", text, re.MULTILINE)
    answers = words if classifies else words[:, 1].reshape(len(values), -1)
    return Ran(tool, answers, ending[0] if ending else "FAIL: the bench gave no result.")


def run_onnx(check: Check, folder: Path, feed: dict[str, Array]) -> list[Array]:
    import onnxruntime

    content = (folder / check.main_file).read_bytes()
    try:
        session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
        return list(session.run(None, feed))
    except Exception as error:  # ONNX Runtime's errors have no base of their own
        raise Broken(f"ONNX Runtime cannot run it: {error}") from None

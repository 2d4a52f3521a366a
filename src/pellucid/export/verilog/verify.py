"""Simulating a Verilog export with its own test bench, beside the integer reference."""

import re
import shutil
import tempfile
from pathlib import Path

import numpy as np

from pellucid.export.bundle import Check
from pellucid.export.verify.compare import EXACT, Verdict, same
from pellucid.export.verify.tools import call, find
from pellucid.export.verilog.design import answers, vector_file
from pellucid.network.heads import Classes
from pellucid.network.layers import Array

_ICARUS_CYCLES = 500_000  # past this, Verilator repays the time that it takes to build


def check_verilog(found: Verdict, check: Check, folder: Path, values: Array) -> None:
    """Add to `found` what the export in this folder makes of these rows of `Model.values`."""
    assert check.integers
    model = check.model
    tool, text = _simulate(check, folder, vector_file(model, check.integers, values), len(values))
    classifies = isinstance(model.head, Classes)
    words = np.full((len(values) * (1 if classifies else model.head.width), 2), np.nan)
    for index, *given in re.findall(r"^Answer (\d+) (\d+) (-?\d+)$", text, re.MULTILINE):
        words[int(index)] = given
    words = words if classifies else words[:, 1].reshape(len(values), -1)
    found.notes.extend([f"Simulated with {tool}, under pauses and resets.", EXACT])
    same(found, "answers", words, answers(model, check.integers, values))
    ending = re.search("^(PASS|FAIL).*", text, re.MULTILINE)
    said = ending[0] if ending else "FAIL: the bench gave no result."
    (found.notes if said.startswith("PASS") else found.problems).append(f"The bench says {said}")


def _simulate(check: Check, folder: Path, vectors: str, n_rows: int) -> tuple[str, str]:
    """The simulator's name, and what the bench printed."""
    bench = f"{check.name}_tb"
    sources = (f"{bench}.v", check.main_file)
    long = check.cycles * n_rows > _ICARUS_CYCLES
    settings = (f"ROWS={n_rows}", "TRACE=1")
    with tempfile.TemporaryDirectory() as work:
        for source in sources:  # Verilator's makefiles cannot take every path
            shutil.copyfile(folder / source, Path(work, source))
        Path(work, f"{bench}.hex").write_text(vectors)
        builds = all(map(shutil.which, ("verilator", "make", "g++")))
        if builds and (long or not shutil.which("iverilog")):
            options = [f"-G{setting}" for setting in settings]
            call(work, "verilator", "--binary", "-Wno-fatal", "-o", "run", *options, *sources)
            return "verilator", call(work, Path(work, "obj_dir", "run"))
        options = [f"-P{bench}.{setting}" for setting in settings]
        call(work, find("iverilog", "simulate Verilog"), "-g2005", "-o", "run", *options, *sources)
        return "iverilog", call(work, "vvp", "-n", "run")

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

_ICARUS_CYCLES = 250_000  # past this, Verilator repays the time that it takes to build
_BYTE_ROWS = 8  # at most; they only try the ports, and meet a long wait and a reset


def check_verilog(found: Verdict, check: Check, folder: Path, values: Array) -> None:
    """Add to `found` what the export in this folder makes of these rows of `Model.values`."""
    assert check.integers
    tool, text = _simulate(check, folder, values)
    found.notes.extend([f"Simulated with {tool}, under pauses and resets.", EXACT])
    wanted = answers(check.model, check.integers, values)
    same(found, "answers", _traced(check, text, len(values))[:, : wanted.shape[1]], wanted)
    _note_ending(found, "The bench says", text)
    if found.passed:
        _, text = _simulate(check, folder, values[:_BYTE_ROWS], by_bytes=True)
        _note_ending(found, "Through the byte-wide ports, it says", text)


def _traced(check: Check, text: str, n_rows: int) -> Array:
    """The answers that the bench printed, as `answers` lays them out, with a status or else 0."""
    classifies = isinstance(check.model.head, Classes)
    words = np.full((n_rows * (1 if classifies else check.model.head.width), 3), np.nan)
    for index, *given in re.findall(r"^Answer (\d+) (\d+) (-?\d+) (\d+)$", text, re.MULTILINE):
        words[int(index)] = given
    rows = words.reshape(n_rows, -1, 3)
    return words if classifies else np.column_stack([rows[:, :, 1], rows[:, -1, 2]])


def _note_ending(found: Verdict, opening: str, text: str) -> None:
    ending = re.search("^(PASS|FAIL).*", text, re.MULTILINE)
    said = ending[0] if ending else "FAIL: the bench gave no result."
    (found.notes if said.startswith("PASS") else found.problems).append(f"{opening} {said}")


def _simulate(check: Check, folder: Path, values: Array, by_bytes: bool = False) -> tuple[str, str]:
    """The simulator's name, and what the bench printed."""
    assert check.integers
    bench = f"{check.name}_tb"
    sources = [f"{bench}.v", check.main_file, *([f"{check.name}_bytes.v"] if by_bytes else [])]
    arguments = ["-o", "run", *(["-DBYTES"] if by_bytes else []), *sources]
    long = check.cycles * len(values) > _ICARUS_CYCLES
    settings = (f"ROWS={len(values)}", "TRACE=1")
    with tempfile.TemporaryDirectory() as work:
        for source in sources:  # Verilator's makefiles cannot take every path
            shutil.copyfile(folder / source, Path(work, source))
        Path(work, f"{bench}.hex").write_text(vector_file(check.model, check.integers, values))
        builds = all(map(shutil.which, ("verilator", "make", "g++")))
        if builds and (long or not shutil.which("iverilog")):
            options = [f"-G{setting}" for setting in settings]
            call(work, "verilator", "--binary", "-Wno-fatal", *options, *arguments)
            return "verilator", call(work, Path(work, "obj_dir", "run"))
        options = [f"-P{bench}.{setting}" for setting in settings]
        call(work, find("iverilog", "simulate Verilog"), "-g2005", *options, *arguments)
        return "iverilog", call(work, "vvp", "-n", "run")

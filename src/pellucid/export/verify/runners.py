"""Building and running exported code with the tools on this machine."""

import os
import re
import shutil
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pellucid.export.bundle import Check
from pellucid.export.integer.reference import IntegerNetwork
from pellucid.export.render import render
from pellucid.export.verify import cortex
from pellucid.export.verify.tools import Broken, call, find
from pellucid.export.verilog.design import vector_file
from pellucid.network.layers import Array

_ICARUS_CYCLES = 500_000  # past this, Verilator repays the time that it takes to build


class Ran(NamedTuple):
    how: str  # in words
    answers: Array  # (rows, numbers)
    text: str
    figures: dict[str, float]


def run_c(check: Check, folder: Path, rows: Array, emulated: bool) -> Ran:
    """All that the export says of each row of floats, in the order of `harness.c.j2`."""
    whole, source = check.integers is not None, folder / check.main_file
    harness = render("harness.c", check.model, check.name, whole=whole, emulated=emulated)
    arguments = ("-iquote", folder, "harness.c", source)
    figures: dict[str, float] = {}
    with tempfile.TemporaryDirectory() as work:
        Path(work, "harness.c").write_text(harness)
        rows.astype(np.float32).tofile(Path(work, "rows"))
        if emulated:
            labels, instructions = cortex.run(work, *arguments).split("\n")
            answer = "predict" if check.model.task == "classification" else "scores"
            flash = cortex.flash_bytes(work, f"{check.name}_{answer}", source)
            figures = {"instructions": int(instructions), "flash_bytes": flash}
            how = (
                f"Ran on an emulated Cortex-M4F: an answer takes {int(instructions):,} "
                f"instructions and {flash:,} bytes of flash, code included."
            )
        else:
            usual = next(filter(shutil.which, ("cc", "gcc", "clang")), "cc")
            name, *options = os.environ.get("CC", "").split() or [usual]
            compiler = find(name, "run C, or name a compiler in CC")
            call(work, compiler, "-std=c99", "-O1", *options, *arguments, "-o", "run", "-lm")
            labels, how = call(work, Path(work, "run")), f"Built with {name}."
        answers = np.fromfile(Path(work, "answers")).reshape(len(rows), -1)
    return Ran(how, answers, labels, figures)


def run_verilog(check: Check, integers: IntegerNetwork, folder: Path, values: Array) -> Ran:
    """The export's own bench on these rows. The answers are as `verilog.answers` gives them."""
    bench, model = f"{check.name}_tb", check.model
    sources = (f"{bench}.v", check.main_file)
    long = check.cycles * len(values) > _ICARUS_CYCLES
    settings = (f"ROWS={len(values)}", "TRACE=1")
    with tempfile.TemporaryDirectory() as work:
        for source in sources:  # Verilator's makefiles cannot take every path
            shutil.copyfile(folder / source, Path(work, source))
        Path(work, f"{bench}.hex").write_text(vector_file(model, integers, values))
        if all(map(shutil.which, ("verilator", "make", "g++"))) and (
            long or not shutil.which("iverilog")
        ):
            tool, options = "verilator", [f"-G{setting}" for setting in settings]
            call(work, tool, "--binary", "-Wno-fatal", "-o", "run", *options, *sources)
            text = call(work, Path(work, "obj_dir", "run"))
        else:
            tool, options = "iverilog", [f"-P{bench}.{setting}" for setting in settings]
            call(work, find(tool, "simulate Verilog"), "-g2005", "-o", "run", *options, *sources)
            text = call(work, "vvp", "-n", "run")
    classifies = model.task == "classification"
    words = np.full((len(values) * (1 if classifies else model.head.width), 2), np.nan)
    for index, *found in re.findall(r"^Answer (\d+) (\d+) (-?\d+)$", text, re.MULTILINE):
        words[int(index)] = found
    ending = re.search("^(PASS|FAIL).*", text, re.MULTILINE)
    answers = words if classifies else words[:, 1].reshape(len(values), -1)
    how = f"Simulated with {tool}, under pauses and resets."
    return Ran(how, answers, ending[0] if ending else "FAIL: the bench gave no result.", {})


def run_onnx(check: Check, folder: Path, feed: dict[str, Array]) -> list[Array]:
    import onnxruntime

    content = (folder / check.main_file).read_bytes()
    try:
        session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
        return list(session.run(None, feed))
    except Exception as error:  # ONNX Runtime's errors have no base of their own
        raise Broken(f"ONNX Runtime cannot run it: {error}") from None

"""Comparing what an export says with what Python says."""

import os
from pathlib import Path

import numpy as np

from pellucid.export.bundle import Check, read_checks
from pellucid.export.integer.agreement import agreement
from pellucid.export.onnx.verify import check_onnx
from pellucid.export.signals.verify import signals_verdict
from pellucid.export.verify.c import check_c
from pellucid.export.verify.chips import CHIPS, Chip
from pellucid.export.verify.compare import Verdict, add_agreement
from pellucid.export.verify.tools import Broken
from pellucid.export.verilog.verify import check_verilog

_MOST_CYCLES = 200_000_000  # of Verilog: about a minute of simulation
_MOST_ON_AVR = 400  # rows, which reach its flash a few at a time


def verify(
    folder: str | os.PathLike[str],
    X: object = None,
    cortex_m: bool = False,
    chip: str | None = None,
) -> list[Verdict]:
    """Build and run each export in a folder, and compare it with Python.

    Parameters
    ----------
    folder : str or path
        Where `Export.write` or `pellucid export` wrote.
    X : table, optional
        The rows to try. By default, each export's own synthetic ones.
    cortex_m : bool
        The same as `chip="cortex-m4"`.
    chip : {"cortex-m0", "cortex-m4", "atmega328p"}, optional
        Run C on this emulated chip, and measure its time, flash and stack there.

    Raises
    ------
    FileNotFoundError
        If a compiler or a simulator is missing.
    ValueError
        If an export is too large for the chip.

    Examples
    --------
    >>> paths = pellucid.export.to_c(pellucid.load("pump.json"), "pump").write("firmware")
    >>> (verdict,) = pellucid.export.verify("firmware")
    >>> verdict.passed
    True
    """
    checks = read_checks(folder)
    emulated = chosen_chip(checks, cortex_m, chip)
    return [verdict(check, folder, X, emulated) for check in checks]


def chosen_chip(checks: list[Check], cortex_m: bool, chip: str | None) -> Chip | None:
    if cortex_m and chip not in (None, "cortex-m4"):
        raise ValueError("Give `cortex_m` or `chip`, not both.")
    if not cortex_m and chip is None:
        return None
    if not cortex_m and chip not in CHIPS:
        raise ValueError(f"`chip` must be one of {', '.join(CHIPS)}, not {chip!r}.")
    if not any(check.target in ("c", "c-int") for check in checks):
        asked = "`cortex_m`" if cortex_m else "`chip`"
        raise ValueError(f"{asked} runs C, and the folder holds none; export to c or c-int.")
    return CHIPS[chip or "cortex-m4"]


def verdict(
    check: Check, folder: str | os.PathLike[str], X: object = None, chip: Chip | None = None
) -> Verdict:
    """On a table's rows, integers must also stay close to the float model."""
    if check.model.signals and check.target != "verilog":
        return signals_verdict(check, check.model.signals, Path(folder).resolve(), X, chip)
    values = check.vectors.astype(np.float32) if X is None else check.model.values(X)
    if not len(values):
        raise ValueError("The table has no rows to verify with.")
    folder, stride = Path(folder).resolve(), 1 + len(values) * check.cycles // _MOST_CYCLES
    if chip and chip.family == "avr" and check.target in ("c", "c-int"):
        stride = 1 + (len(values) - 1) // _MOST_ON_AVR
    tried = values[::stride]
    found = Verdict(check.main_file, len(tried), [], [], {})
    if stride > 1:
        found.notes.append(f"One row in {stride} was used, since all would take too long.")
    try:
        if check.target == "onnx":
            check_onnx(found, check, folder, tried)
        elif check.target == "verilog":
            check_verilog(found, check, folder, tried)
        else:
            check_c(found, check, folder, tried, chip)
    except Broken as error:
        found.problems.append(str(error))
    if check.integers and X is not None:
        close = agreement(check.model, check.integers, values)
        add_agreement(found, f"Export {check.export_id}", close)
    return found

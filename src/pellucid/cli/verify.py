"""`pellucid verify`: build and run an export, and compare it with Python."""

from functools import cache
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from pellucid.cli import console
from pellucid.cli.options import Json, OptionalDataFile, Reading, argument, switch


def verify(
    folder: Annotated[Path, argument("FOLDER", "A folder from `export`.")],
    data: OptionalDataFile = None,
    /,
    *,
    chip: Annotated[
        Literal["cortex-m0", "cortex-m4", "atmega328p"] | None,
        Parameter(help="Run C on this emulated chip, and measure its time, flash and stack."),
    ] = None,
    cortex_m: Annotated[bool, switch("--cortex-m", "The same as --chip cortex-m4.")] = False,
    as_json: Json = False,
    reading: Reading = Reading(),
) -> int:
    """Build and run each export in FOLDER, and compare it with Python.

    Without DATA, it uses the export's own synthetic rows, which include ties, gaps and extremes.

    It exits with 1 if anything differs.
    """
    from pellucid.export.bundle import read_checks
    from pellucid.export.verify.verdict import chosen_chip, verdict

    checks = read_checks(folder)
    emulated = chosen_chip(checks, cortex_m, chip)
    models = {check.model.hash: check.model for check in checks}

    @cache  # standard input can be read only once
    def table(model_hash: str, path: Path) -> object:
        from pellucid.network.signals.batches import read_inputs

        return read_inputs(models[model_hash], path, reading)

    results = []
    for check in checks:
        X = table(check.model.hash, data) if data else None
        with console.progress(f"Running {check.main_file}"):
            found = verdict(check, folder, X, emulated)
        ids = {"model": check.model.hash, "export": check.export_id}
        results.append({**found._asdict(), **ids, "passed": found.passed})
        if not as_json:
            tried = "windows" if check.model.signals and check.target != "verilog" else "rows"
            console.say(
                f"{found.file} {'agrees with' if found.passed else 'DOES NOT AGREE with'} model "
                f"{check.model.hash} on {found.rows:,} {'' if data else 'synthetic '}{tried}."
            )
            for line in "\n".join(found.problems + found.notes).split("\n"):
                console.say(f"  {line}")
    passed = all(result["passed"] for result in results)
    if as_json:
        console.say_json({"passed": passed, "exports": results})
    return 0 if passed else 1

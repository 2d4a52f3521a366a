"""`pellucid export`: a model as code for a microcontroller, an FPGA or ONNX Runtime."""

import shlex
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from pellucid.cli import console
from pellucid.cli.options import POSITIVE, Json, ModelFile, Reading, output_path, switch


class To(StrEnum):
    C = "c"
    C_INT = "c-int"
    VERILOG = "verilog"
    ONNX = "onnx"


_TAKEN_BY = {
    "bits": (To.C_INT, To.VERILOG),
    "parallel": (To.VERILOG,),
    "data": (To.C_INT, To.VERILOG),
    "arduino": (To.C, To.C_INT),
    "status": (To.VERILOG, To.ONNX),
    "part": (To.VERILOG,),
}


def export(
    model_file: ModelFile,
    /,
    *,
    to: Annotated[To, Parameter(help="C with floats, C with integers only, Verilog or ONNX.")],
    output: Annotated[
        Path | None,
        output_path("The folder; by default, such as pump-c for pump.json."),
    ] = None,
    name: Annotated[str, Parameter(help="Names the files, and starts each symbol.")] = "model",
    bits: Annotated[int | None, Parameter(help="Of integers: 16 (the default) or 8.")] = None,
    parallel: Annotated[
        int | None, POSITIVE, Parameter(help="Units at work at once in Verilog; 1 by default.")
    ] = None,
    data: Annotated[
        Path | None, Parameter(help="Measure the integers' agreement on this table's rows.")
    ] = None,
    arduino: Annotated[
        bool, switch("--arduino", "Write C as an Arduino library, with an example sketch.")
    ] = False,
    status: Annotated[
        bool | None, Parameter(help="Give the status: by default in Verilog, on request in ONNX.")
    ] = None,
    part: Annotated[
        Literal["up5k"] | None,
        Parameter(help="Place and route the Verilog on this FPGA, and report its clock."),
    ] = None,
    as_json: Json = False,
    reading: Reading = Reading(),
) -> None:
    """Write the model, with its input coding, as code that `verify` can check.

    It replaces an earlier export of the same name, and no other file.
    """
    from pellucid.export import to_c, to_c_int, to_onnx, to_verilog
    from pellucid.network.loading import load

    options: dict[str, Any] = {"bits": bits, "parallel": parallel, "data": data}
    options |= {"arduino": arduino or None, "status": status, "part": part}
    given: dict[str, Any] = {key: value for key, value in options.items() if value is not None}
    for option in given:
        if to not in _TAKEN_BY[option]:
            raise ValueError(f"--{option} goes with --to {' or '.join(_TAKEN_BY[option])}.")
    model = load(model_file)
    if data:
        from pellucid.network.signals.batches import read_inputs

        given["X"] = read_inputs(model, given.pop("data"), reading)
    makers: dict[To, Any] = dict(zip(To, (to_c, to_c_int, to_verilog, to_onnx), strict=True))
    made = makers[to](model, name, **given)
    folder = output or Path(f"{model_file.stem}-{to}")
    paths = made.write(folder)

    if made.check.name != name:
        console.notice(f"The name is {made.check.name}, since code cannot use {name!r}.")
    for notice in made.notices:
        console.notice(notice)
    if as_json:
        ids = {"model": model.hash, "export": made.check.export_id}
        console.say_json({"to": to, **ids, "files": list(map(str, paths)), **made.figures})
    else:
        console.say("\n".join(made.summary))
    shown = console.plain(folder)
    console.notice(f"Wrote {', '.join(made.files)} in {shown}")
    console.notice(f"Check it against Python: pellucid verify {shlex.quote(shown)}")

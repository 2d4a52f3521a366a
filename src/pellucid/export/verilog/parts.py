"""The FPGAs that a design can be placed and routed on, with Yosys and nextpnr."""

import json
import re
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from pellucid.export.verify.tools import Broken, call, find

_AIMED_MHZ = 48  # of an iCE40 UltraPlus's own oscillator


class Resource(NamedTuple):
    words: str
    cell: str  # nextpnr's name for it


RESOURCES = {
    "logic_cells": Resource("logic cells", "ICESTORM_LC"),
    "dsp_blocks": Resource("DSP blocks", "ICESTORM_DSP"),
    "block_rams": Resource("block RAMs", "ICESTORM_RAM"),
}


class Fpga(NamedTuple):
    title: str
    options: tuple[str, ...]  # of nextpnr
    has: Mapping[str, int]

    def excess(self, needs: Mapping[str, float]) -> str:
        """A sentence on what the design needs too much of, or nothing if it fits."""
        over = [
            f"{needs[key]:,} {RESOURCES[key].words}, where the part has {count:,}"
            for key, count in self.has.items()
            if needs.get(key, 0) > count
        ]
        return f"Too large for an {self.title}: it needs {', and '.join(over)}." if over else ""

    def report(self, figures: Mapping[str, float]) -> str:
        used = (f"{figures[key]:,} of {n:,} {RESOURCES[key].words}" for key, n in self.has.items())
        return (
            f"On an {self.title}, with byte-wide ports: {', '.join(used)}. It runs at up to "
            f"{figures['clock_mhz']:.1f} MHz, which gives {figures['answers_a_second']:,} "
            "answers a second."
        )


UP5K = Fpga(
    "iCE40 UP5K",
    ("--up5k", "--package", "sg48"),
    {"logic_cells": 5280, "dsp_blocks": 8, "block_rams": 30},
)
PARTS = {"up5k": UP5K}


def place_and_route(part: Fpga, top: str, sources: Mapping[str, str]) -> dict[str, float]:
    """What the design takes of each resource and, if it fits, its fastest clock."""
    yosys, nextpnr = (find(tool, "place and route") for tool in ("yosys", "nextpnr-ice40"))
    with tempfile.TemporaryDirectory() as work:
        for file, text in sources.items():
            Path(work, file).write_text(text, encoding="utf-8")
        placer = (nextpnr, *part.options, "--json", "netlist.json", "--quiet", "--log", "log")
        try:
            call(work, yosys, "-qp", f"synth_ice40 -dsp -top {top} -json netlist.json", *sources)
            call(work, *placer, "--pack-only")
            log = Path(work, "log").read_text()
            figures: dict[str, float] = {
                key: int(re.findall(rf"{resource.cell}: *(\d+)/", log)[0])
                for key, resource in RESOURCES.items()
            }
            if part.excess(figures):
                return figures
            aim = ("--freq", str(_AIMED_MHZ), "--timing-allow-fail")
            call(work, *placer, *aim, "--report", "report.json")
        except Broken as error:
            raise ValueError(f"The design could not be placed and routed. {error}") from None
        clocks = json.loads(Path(work, "report.json").read_text())["fmax"]
    clock = min(found["achieved"] for net, found in clocks.items() if net.startswith("clk"))
    return figures | {"clock_mhz": round(clock, 1)}

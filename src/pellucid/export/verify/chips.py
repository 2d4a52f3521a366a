"""The chips that `verify` emulates, and how to build and run a program for each."""

import re
from importlib.resources import files
from pathlib import Path
from typing import Literal, NamedTuple

from pellucid.export.verify.tools import call, find

_SMALL = ("-Os", "-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections")
_RAM_START = 0x2000_0000  # of a Cortex-M
_AVR_SECONDS = 120  # a crashed program never ends


class Chip(NamedTuple):
    title: str
    family: Literal["arm", "avr"]
    flags: tuple[str, ...]
    board: str  # the emulator's name for it
    flash: int
    ram: int
    hertz: int

    @property
    def counts(self) -> str:
        """What its emulator can count."""
        return "cycles" if self.family == "avr" else "instructions"

    def tool(self, name: str) -> str:
        prefix = "avr" if self.family == "avr" else "arm-none-eabi"
        return find(f"{prefix}-{name}", f"build for the {self.title}")

    @property
    def emulator(self) -> str:
        name = "simavr" if self.family == "avr" else "qemu-system-arm"
        return find(name, f"emulate the {self.title}")

    def build(self, work: str | Path, *arguments: str | Path) -> None:
        call(work, self.tool("gcc"), *self.flags, *_SMALL, *arguments)

    def sizes(self, work: str | Path, program: str) -> tuple[int, int]:
        """The flash and the static RAM that a built program takes."""
        code, data, zeroed = map(int, call(work, self.tool("size"), program).split()[6:9])
        return code + data, data + zeroed

    def flash_bytes(self, work: str | Path, functions: list[str], *arguments: str | Path) -> int:
        """All that calls of the functions link in: their code, tables and library routines."""
        kept = [f"-Wl,-e,{functions[0]}", *(f"-Wl,-u,{function}" for function in functions)]
        library = _ANY_SIZE if self.family == "avr" else "--specs=nano.specs"
        self.build(work, library, "-nostartfiles", *kept, *arguments, "-lm", "-o", "alone.elf")
        return self.sizes(work, "alone.elf")[0]


_ANY_SIZE = "-Wl,--defsym=__TEXT_REGION_LENGTH__=1M,--noinhibit-exec"  # so that it can be measured
_M4F = ("-mcpu=cortex-m4", "-mthumb", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16")
_M0 = ("-mcpu=cortex-m0", "-mthumb")
CHIPS = {
    "cortex-m0": Chip("Cortex-M0 (nRF51822)", "arm", _M0, "microbit", 2**18, 2**14, 16_000_000),
    "cortex-m4": Chip("Cortex-M4F", "arm", _M4F, "mps2-an386", 2**22, 2**22, 25_000_000),
    # An Uno's boot loader takes the other 512 bytes.
    "atmega328p": Chip(
        "ATmega328P", "avr", ("-mmcu=atmega328p",), "atmega328p", 32_256, 2048, 16_000_000
    ),
}


def run_on_cortex(chip: Chip, work: str | Path, *arguments: str | Path) -> str:
    """Build a program and give its standard output. It may open files in `work`.

    It may also call `void start_counting(void)` and `unsigned long instructions(void)`.
    """
    start = files("pellucid.export.verify").joinpath("templates", "cortex_start.c")
    Path(work, "start.c").write_bytes(start.read_bytes())
    board = f"-DRAM_END={_RAM_START + chip.ram:#x}", f"-DTICK_PS={10**12 // chip.hertz}"
    places = f"-Wl,--section-start=.vectors=0,-Ttext-segment=0x1000,-Tdata={_RAM_START:#x}"
    linking = ("--specs=rdimon.specs", places, "-Wl,-u,emulated_vectors,-z,max-page-size=256")
    chip.build(work, *board, *linking, "start.c", *arguments, "-lm", "-o", "program.elf")
    quiet = ("-display", "none", "-serial", "none", "-monitor", "none")
    counting = ("-semihosting", "-icount", "shift=6")
    return call(work, chip.emulator, "-M", chip.board, *quiet, *counting, "-kernel", "program.elf")


def build_for_avr(chip: Chip, work: str | Path, rows: bytes, *objects: str | Path) -> None:
    """Link `program.elf`, with these bytes in flash from `rows` to `rows_end`."""
    Path(work, "rows").write_bytes(rows)
    lines = ('.section .progmem.rows,"a"', ".global rows, rows_end", "rows:", '.incbin "rows"')
    Path(work, "rows.s").write_text("\n".join([*lines, "rows_end:", ""]))
    chip.build(work, _ANY_SIZE, *objects, "rows.s", "-lm", "-o", "program.elf")


def run_on_avr(chip: Chip, work: str | Path) -> bytes:
    """What `program.elf` puts, in the lines of letters that `board.c.j2` sends."""
    command = (chip.emulator, "-m", chip.board, "-f", str(chip.hertz), "program.elf")
    printed = call(work, *command, errors_too=True, timeout=_AVR_SECONDS)
    letters = "".join(re.findall("<([a-p]+)", printed))
    return bytes.fromhex(letters.translate(str.maketrans("abcdefghijklmnop", "0123456789abcdef")))

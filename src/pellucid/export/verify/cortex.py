"""Building C for a Cortex-M4F, and running it in QEMU."""

from importlib.resources import files
from pathlib import Path

from pellucid.export.verify.tools import call, find

_FLAGS = (
    *("-mcpu=cortex-m4", "-mthumb", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16"),
    *("-Os", "-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections"),
)


def _compiler() -> tuple[str, ...]:
    return (find("arm-none-eabi-gcc", "build for Cortex-M"), *_FLAGS)


def flash_bytes(work: str | Path, function: str, *arguments: str | Path) -> int:
    """All that a call of the function links in: its code, its tables and library routines."""
    alone = ("--specs=nano.specs", "-nostartfiles", f"-Wl,-e,{function}")
    call(work, *_compiler(), *alone, *arguments, "-lm", "-o", "alone.elf")
    sizes = call(work, find("arm-none-eabi-size", "build for Cortex-M"), "alone.elf")
    return sum(map(int, sizes.splitlines()[1].split()[:2]))


def run(work: str | Path, *arguments: str | Path) -> str:
    """Build a program and give its standard output. It may open files in `work`.

    It may also call `void start_counting(void)` and `unsigned long instructions(void)`.
    """
    qemu = find("qemu-system-arm", "emulate a Cortex-M")
    start = files("pellucid.export.verify").joinpath("templates", "cortex_start.c")
    Path(work, "start.c").write_bytes(start.read_bytes())
    linking = ("--specs=rdimon.specs", "-Wl,--section-start=.vectors=0,-u,emulated_vectors")
    call(work, *_compiler(), *linking, "start.c", *arguments, "-lm", "-o", "program.elf")
    board = ("-M", "mps2-an386", "-display", "none", "-serial", "none", "-monitor", "none")
    return call(work, qemu, *board, "-semihosting", "-icount", "shift=6", "-kernel", "program.elf")

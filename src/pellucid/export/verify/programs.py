"""Running a C export on rows, on this machine or on an emulated chip, and measuring it there."""

import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pellucid.export.bundle import Check
from pellucid.export.render import render
from pellucid.export.verify import chips
from pellucid.export.verify.chips import Chip
from pellucid.export.verify.tools import Broken, call, host_compiler
from pellucid.network.layers import Array

_TYPES = {"float": "<f4", "int32_t": "<i4", "int16_t": "<i2", "uint8_t": "u1"}
_PAINTED = 2**14  # bytes of stack, beyond 16 for each signal of the widest layer
_HARNESS_STACK = 200  # bytes, for the frames above the largest


class Question(NamedTuple):
    """Something that the export says. `code` is C that fills `out`, an array of `kind`."""

    name: str
    kind: str
    length: int
    code: str
    extra: bool = False  # it is left out under NAME_ANSWER_ONLY


class Harness(NamedTuple):
    """What to ask of an export. The code of `fields` and `measured` reads the array `row`."""

    row_kind: str
    row_length: int
    declarations: str
    once: list[Question]
    fields: list[Question]
    measured: str  # a statement that gives an answer
    entry: str  # the function that it calls
    table_bytes: int  # that an answer needs
    status: str = ""  # the status's function, if there is one

    def answer_only(self) -> Harness:
        once, fields = ([x for x in own if not x.extra] for own in (self.once, self.fields))
        return self._replace(once=once, fields=fields, status="")


class Ran(NamedTuple):
    notes: list[str]
    said: dict[str, Array]  # each field: (count,) if it comes once, and else (rows, count)
    figures: dict[str, float]


def run(check: Check, program: Harness, folder: Path, rows: Array, chip: Chip | None) -> Ran:
    """A model too large for the chip raises ValueError."""
    source = folder / check.sources / check.main_file
    rows = np.ascontiguousarray(rows, _TYPES[program.row_kind])
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        if chip:
            return _Emulation(check, chip, work, source).run(program, rows)
        compiler, *options = host_compiler()
        _write_harness(check, program, work, None)
        rows.tofile(work / "rows")
        sources = ("-iquote", source.parent, "harness.c", source)
        call(work, compiler, "-std=c99", "-O1", *options, *sources, "-o", "run", "-lm")
        call(work, work / "run")
        said = _parsed(program, (work / "answers").read_bytes(), len(rows))
        return Ran([f"Built with {Path(compiler).name}."], said, {})


def _write_harness(check: Check, program: Harness, work: Path, chip: Chip | None) -> None:
    painted = _PAINTED + 16 * max(check.model.network.widths)
    text = render("harness.c", check.model, check.name, program=program, chip=chip, painted=painted)
    (work / "harness.c").write_text(text)


def _layout(fields: list[Question]) -> np.dtype[np.void]:
    return np.dtype([(field.name, _TYPES[field.kind], (field.length,)) for field in fields])


def _parsed(program: Harness, data: bytes, n_rows: int) -> dict[str, Array]:
    once, each = _layout(program.once), _layout(program.fields)
    if len(data) != once.itemsize + n_rows * each.itemsize:
        raise Broken("It stopped before it had answered every row.")
    first, rest = np.frombuffer(data, once, 1)[0], np.frombuffer(data, each, offset=once.itemsize)
    said = {field.name: first[field.name] for field in program.once}
    return said | {field.name: rest[field.name] for field in program.fields}


class _Emulation(NamedTuple):
    check: Check
    chip: Chip
    work: Path
    source: Path

    def run(self, program: Harness, rows: Array) -> Ran:
        chip, notes = self.chip, []
        assert chip.emulator  # name a missing emulator before any work
        self._require(program.table_bytes, chip.flash, "of flash for its tables alone")
        self._compile(f"-D{self.check.name.upper()}_ANSWER_ONLY")
        flash = chip.flash_bytes(self.work, [program.entry], "export.o")
        self._require(flash, chip.flash, "of flash")
        figures: dict[str, float] = {"flash_bytes": flash}
        try:
            self._compile()
            if program.status:
                both = chip.flash_bytes(self.work, [program.entry, program.status], "export.o")
                figures["flash_with_status_bytes"] = both
                self._require(both, chip.flash, "of flash with its status")
            said = self._answers(program, rows)
        except _TooLarge as reason:
            notes.append(f"{reason} Only its answers were checked.")
            self._compile(f"-D{self.check.name.upper()}_ANSWER_ONLY")
            said = self._answers(program.answer_only(), rows)
        counts, stacks = said.pop("costs").T
        mean, most, stack = round(counts.mean()), int(counts.max()), int(stacks.max())
        figures |= {chip.counts: mean, f"most_{chip.counts}": most, "stack_bytes": stack}
        how = (
            f"Ran on an emulated {chip.title}: an answer takes {mean:,} {chip.counts} ({most:,} at "
            f"most), {flash:,} bytes of flash, code included, and {stack:,} of stack."
        )
        if both := int(figures.get("flash_with_status_bytes", 0)):
            how += f" With the status, flash is {both:,} bytes."
        return Ran([how, *notes], said, figures)

    def _require(self, needed: int, held: int, what: str) -> None:
        if needed > held:
            raise _TooLarge(
                f"{self.source.name} needs {needed:,} bytes {what}, and the {self.chip.title} has "
                f"{held:,}."
            )

    def _compile(self, *options: str) -> None:
        try:
            self.chip.build(
                self.work, *options, "-fstack-usage", "-c", self.source, "-o", "export.o"
            )
        except Broken as error:
            if "an array on AVR" not in str(error):
                raise
            raise _TooLarge(
                f"The status has a table too large for the {self.chip.title}."
            ) from None

    def _answers(self, program: Harness, rows: Array) -> dict[str, Array]:
        chip, work = self.chip, self.work
        frames = [int(x.split("\t")[1]) for x in (work / "export.su").read_text().splitlines()]
        self._require(max(frames) + rows[0].nbytes, chip.ram, "of RAM or more")
        _write_harness(self.check, program, work, chip)
        chip.build(work, "-std=gnu99", "-iquote", self.source.parent, "-c", "harness.c")
        costed = program._replace(fields=[*program.fields, Question("costs", "int32_t", 2, "")])
        if chip.family == "avr":
            said = self._in_batches(costed, rows, max(frames))
        else:
            rows.tofile(work / "rows")
            chips.run_on_cortex(chip, work, "harness.o", "export.o")
            said = _parsed(costed, (work / "answers").read_bytes(), len(rows))
        if said["costs"][:, 1].min() < 0:
            raise _TooLarge(f"{self.source.name} overflows the {chip.title}'s stack.")
        return said

    def _in_batches(self, program: Harness, rows: Array, stack: int) -> dict[str, Array]:
        """The rows share the flash with the program, as many at a time as fit."""
        chip, work, size = self.chip, self.work, rows[0].nbytes
        chips.build_for_avr(chip, work, b"", "harness.o", "export.o")
        flash, ram = chip.sizes(work, "program.elf")
        self._require(flash + size + 1, chip.flash, "of flash with the program that tests it")
        self._require(
            ram + stack + _HARNESS_STACK, chip.ram, "of RAM with the program that tests it"
        )
        count, batches = (chip.flash - flash - 1) // size, []
        for batch in np.split(rows, range(count, len(rows), count)):
            chips.build_for_avr(chip, work, batch.tobytes(), "harness.o", "export.o")
            batches.append(_parsed(program, chips.run_on_avr(chip, work), len(batch)))
        each = {x.name: np.concatenate([said[x.name] for said in batches]) for x in program.fields}
        return batches[0] | each


class _TooLarge(ValueError):
    """The export does not fit the chip."""

"""C exports on emulated chips, and as an Arduino library."""

import os
import re
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from commands import run
from integer_models import EDGES
from msgspec.structs import replace
from networks import MODELS, line, model_of
from toolchains import STRICT, need, shell

from pellucid import export
from pellucid.export import to_c, to_c_int
from pellucid.network.layers import Activation, Dense
from pellucid.network.schema.column import Column

SMALL = ["-Os", "-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections"]
ARDUINO = Path("/usr/share/arduino/hardware/arduino/avr")


def on(chip, made, folder):
    need(
        *(
            ["avr-gcc", "simavr"]
            if chip == "atmega328p"
            else ["arm-none-eabi-gcc", "qemu-system-arm"]
        )
    )
    replace_rows = replace(made.check, vectors=made.check.vectors[::6])
    export.Export(replace_rows, made.files, {}, []).write(folder)
    (verdict,) = export.verify(folder, chip=chip)
    assert verdict.problems == []
    return verdict


def large(*widths, seed=0):
    """A perceptron of float32 weights, whose tables take four bytes a link."""
    rng, layers = np.random.default_rng(seed), []
    for n_in, n_out in pairwise(widths):
        layers += [Dense(rng.normal(size=(n_out, n_in)) / n_in**0.5, np.zeros(n_out))]
        layers += [Activation("relu")]
    columns = [Column(f"x{j}") for j in range(widths[0])]
    return model_of(columns, map(line, range(widths[0])), *layers[:-1])


@pytest.mark.parametrize(
    ("chip", "name", "make"),
    [
        ("cortex-m4", "thin_plate", to_c),
        ("cortex-m4", "thin_plate", to_c_int),
        ("cortex-m0", "targets", to_c_int),
    ],
)
def test_an_answer_is_measured_on_cortex_m(tmp_path, chip, name, make):
    made = make(MODELS[name])
    figures, links = on(chip, made, tmp_path).figures, 7 * 6 + 3 * 7
    assert 2 * links < figures["instructions"] <= figures["most_instructions"] < 100 * links
    assert figures["flash_bytes"] > 4 * links
    assert 0 < figures["flash_bytes"] - made.figures["flash_bytes"] < 3000
    assert -12 <= figures["stack_bytes"] - made.figures["ram_bytes"] < 200


@pytest.mark.parametrize(
    ("name", "bits"),
    [
        ("projected", 16),
        ("prototype", 8),
        ("thin_plate", 16),
        ("stretched", 16),
        ("priced", 16),
        ("pruned", 16),
        ("coded", 16),
        ("scorecard", 16),
        ("gaussian", None),
    ],
)
def test_is_right_where_int_has_16_bits_and_tables_stay_in_flash(tmp_path, name, bits):
    model = (MODELS | EDGES)[name]
    made = to_c_int(model, bits=bits) if bits else to_c(model)
    verdict = on("atmega328p", made, tmp_path)
    assert "Only its answers" not in str(verdict.notes)
    assert verdict.figures["cycles"] > 200 and 0 < verdict.figures["stack_bytes"] < 300
    shell(
        "avr-gcc", "-mmcu=atmega328p", "-Os", "-DMODEL_ANSWER_ONLY", "-c", "model.c", cwd=tmp_path
    )
    assert not re.search(r"\n\.(ro)?data +[1-9]", shell("avr-size", "-A", tmp_path / "model.o"))


@pytest.mark.parametrize(
    ("widths", "words"),
    [
        ((8, 90, 90, 2), r"needs 36,\d+ bytes of flash .*ATmega328P has 32,256"),
        ((8, 84, 84, 2), r"needs 3[34],\d+ bytes of flash, and the ATmega328P has 32,256"),
        ((2, 600, 2), r"needs 2,\d+ bytes of RAM .*ATmega328P has 2,048"),
    ],
)
def test_a_model_too_large_for_the_part_is_refused_with_both_sizes(tmp_path, widths, words):
    need("avr-gcc", "simavr")
    to_c(large(*widths)).write(tmp_path)
    result = run("verify", tmp_path, "--chip", "atmega328p")
    assert result.code == 2
    assert re.search(words, result.err)


ON_MEGA = """
#include <avr/pgmspace.h>
#include <avr/sleep.h>
#include "first.h"
#include "second.h"
static const char verdicts[] PROGMEM = "01"; /* the program's own, which must stay within reach */
static void put(char c) { while (!(UCSR0A & 1 << UDRE0)) {} UDR0 = c; }
int main(void) {
    UCSR0B = 1 << TXEN0;
    put('<');
    put(pgm_read_byte(verdicts + first_self_test()));
    put(pgm_read_byte(verdicts + second_self_test()));
    put('\\n');
    sleep_mode(); /* with interrupts off, this ends the simulation */
}
"""


def test_two_large_models_are_both_right_beyond_64_kb_on_a_mega(tmp_path):
    first, second = (
        to_c(large(9, 75, 75, 75, 3), "first"),
        to_c_int(large(9, 99, 99, 99, 3), "second"),
    )
    assert min(made.figures["flash_bytes"] for made in (first, second)) > 40_000
    first.write(tmp_path)
    second.write(tmp_path)
    (tmp_path / "main.c").write_text(ON_MEGA)
    mega = ("avr-gcc", "-mmcu=atmega2560", "-std=c99", *SMALL)
    assert shell(*mega, *STRICT, "-c", "first.c", "second.c", cwd=tmp_path) == ""
    shell(*mega, "first.o", "second.o", "main.c", "-lm", "-o", "main.elf", cwd=tmp_path)
    assert "<11" in shell("simavr", "-m", "atmega2560", "-f", "16000000", tmp_path / "main.elf")


@pytest.mark.parametrize(
    ("part", "words"),
    [("atmega2560", "takes 40,000 bytes, and an array on AVR"), ("atmega328p", "part's flash")],
)
def test_tables_that_avr_cannot_hold_stop_the_build_with_the_reason(tmp_path, part, words):
    to_c(large(4, 100, 100, 2)).write(tmp_path)
    with pytest.raises(AssertionError, match=words):
        shell("avr-gcc", f"-mmcu={part}", "-E", "model.c", "-o", "model.i", cwd=tmp_path)


ESP8266 = """
#include <stdint.h>
#define PROGMEM __attribute__((section(".irom.text")))
uint8_t pgm_read_byte(const void *);
uint16_t pgm_read_word(const void *);
uint32_t pgm_read_dword(const void *);
float pgm_read_float(const void *);
"""


def test_on_an_esp8266_tables_go_to_flash_and_are_read_through_its_macros(tmp_path):
    made = to_c(MODELS["sparse"])
    made.write(tmp_path)
    (tmp_path / "pgmspace.h").write_text(ESP8266)
    shell(
        "arm-none-eabi-gcc",
        "-DESP8266",
        "-DMODEL_ANSWER_ONLY",
        "-I.",
        "-c",
        "model.c",
        cwd=tmp_path,
    )
    sections = shell("arm-none-eabi-size", "-A", tmp_path / "model.o")
    assert int(re.search(r"\.irom\.text +(\d+)", sections)[1]) >= made.figures["flash_bytes"]
    assert ".rodata" not in sections
    assert "U pgm_read_byte" in shell("arm-none-eabi-nm", tmp_path / "model.o")


@pytest.fixture(scope="module")
def core(tmp_path_factory):
    """Arduino's AVR core for an Uno, and the compiler options that its IDE gives."""
    if not ARDUINO.exists():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("no arduino-core-avr")
    folder, sources = tmp_path_factory.mktemp("core"), ARDUINO / "cores" / "arduino"
    options = [
        "-mmcu=atmega328p",
        "-DF_CPU=16000000L",
        "-DARDUINO=10819",
        "-DDECIMAL_DIG=9",
        *SMALL,
    ]
    options += [f"-I{sources}", f"-I{ARDUINO}/variants/standard"]
    parts = "main.cpp HardwareSerial.cpp HardwareSerial0.cpp Print.cpp abi.cpp wiring.c hooks.c"
    for part in parts.split():
        standard = "-std=gnu11" if part.endswith(".c") else "-std=gnu++11"
        shell("avr-gcc", *options, standard, "-c", sources / part, cwd=folder)
    return options, list(folder.glob("*.o"))


STOP = """
#include <avr/sleep.h>
void serialEvent() {}
extern "C" void yield() { Serial.flush(); cli(); sleep_mode(); }
"""


@pytest.mark.parametrize(
    ("name", "to", "answer"),
    [("far_guard", "c-int", r"[012]"), ("never_negative", "c", r"(-?[\d.]+ ){3}")],
)
def test_the_arduino_example_runs_on_an_uno(tmp_path, core, name, to, answer):
    EDGES[name].save(tmp_path / "m.json")
    folder = tmp_path / "Pump"
    exported = run(
        "export", tmp_path / "m.json", "--to", to, "--name", "pump", "--arduino", "-o", folder
    )
    assert exported.code == 0
    assert "\nname=pump\n" in (folder / "library.properties").read_text()
    assert export.verify(folder)[0].passed
    (options, objects), sketch = core, folder / "examples" / "pump_example" / "pump_example.ino"
    (tmp_path / "sketch.cpp").write_text("#include <Arduino.h>\n" + sketch.read_text() + STOP)
    shell("avr-gcc", *options, "-std=gnu11", "-c", folder / "src" / "pump.c", cwd=tmp_path)
    own = ("-std=gnu++11", f"-I{folder}/src", "sketch.cpp", "pump.o")
    shell("avr-gcc", *options, *own, *objects, "-lm", "-o", "sketch.elf", cwd=tmp_path)
    printed = shell("simavr", "-m", "atmega328p", "-f", "16000000", tmp_path / "sketch.elf")
    assert re.search(rf"Self-test passed.*\n.*m{answer}", printed)

import ctypes
import re
import sys
from pathlib import Path

import numpy as np
import pytest
import reference
from networks import MODELS, TEXTS
from numpy.testing import assert_allclose, assert_array_equal
from toolchains import STRICT, need, shell

from pellucid import export
from pellucid.export import quantise, to_c, to_c_int

MAKERS = {"float": to_c, "int16": to_c_int, "int8": lambda *given: to_c_int(*given, bits=8)}
AVR = ["-mmcu=atmega328p", "-Os", "-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Every model in every kind of C, each in a folder of its own and under a name of its own."""
    root = tmp_path_factory.mktemp("c")
    for name, model in MODELS.items():
        for kind, make in MAKERS.items():
            make(model, f"{name}_{kind}").write(root / f"{name}_{kind}")
    return root


@pytest.mark.parametrize("kind", MAKERS)
@pytest.mark.parametrize("name", MODELS)
def test_runs_like_python_with_no_overflow(folder, name, kind, monkeypatch):
    need("gcc")
    checks = "-O0 -fsanitize=undefined,float-cast-overflow -fno-sanitize-recover=all"
    monkeypatch.setenv("CC", f"gcc {checks} {' '.join(STRICT)}")
    (verdict,) = export.verify(folder / f"{name}_{kind}")
    assert verdict.problems == []


@pytest.mark.parametrize(
    "compiler", ["g++ -x c++ -std=c++11", "avr-gcc -std=c99 -mmcu=atmega328p -Wshadow"]
)
def test_all_compile_together_without_a_warning(folder, compiler):
    (folder / "all.c").write_text("".join(f'#include "{p}"\n' for p in folder.glob("*/*.c")))
    assert shell(*compiler.split(), *STRICT, "-fsyntax-only", folder / "all.c") == ""


def library(folder, *names):
    sources = [folder / name / f"{name}.c" for name in names]
    shell("gcc", "-shared", "-fPIC", *sources, "-lm", "-o", path := folder / f"{names[0]}.so")
    return ctypes.CDLL(str(path))


def constants(folder, name):
    text = (folder / name / f"{name}.h").read_text()
    found = re.findall(rf"#define {name.upper()}_(\w+) \(?(-?\d[\d.e+-]*)\)?", text)
    assert len(dict(found)) == len(found)
    return {key: float(value) for key, value in found}


def test_two_models_link_and_take_raw_values(folder):
    both = library(folder, "projected_float", "gaussian_float")
    for name in ("projected", "gaussian"):
        model, named = MODELS[name], constants(folder, f"{name}_float")
        rows = reference.random_rows(model, 200)
        raw = rows.copy()
        raw[:, 4] = [named.get(f"COLOUR_{colour}".upper(), np.nan) for colour in rows[:, 4]]
        predict = getattr(both, f"{name}_float_predict")
        found = [predict(row.ctypes) for row in raw.astype(np.float32)]
        assert_array_equal(model.classes_[found], model.predict(rows))


def test_the_header_says_how_to_make_integers(folder):
    model, named = MODELS["one_target"], constants(folder, "one_target_int16")
    rows = reference.random_rows(model, 200) * [1, 1, 50, 1]  # far outside the knots too
    offsets, scales = ([named[f"X{j}_{key}"] for j in range(4)] for key in ("OFFSET", "SCALE"))
    whole = np.nan_to_num(np.rint((rows - offsets) * scales).clip(-32767, 32767), nan=-32768)
    predict = library(folder, "one_target_int16").one_target_int16_predict
    answers = np.array([predict(row.ctypes) for row in whole.astype(np.int16)])
    found = named["Y0_OFFSET"] + named["Y0_SCALE"] * answers
    assert_allclose(found, model.predict(rows), atol=0.02)


@pytest.mark.parametrize("kind", ["float", "int16"])
def test_a_column_that_floats_cannot_resolve_has_a_published_offset(folder, kind):
    assert "'time'" in MAKERS[kind](MODELS["clock"]).notices[0]
    named, raw = constants(folder, f"clock_{kind}"), 1.7e9 + np.array([[-0.004], [0.004]])
    rows = (raw - named["TIME_OFFSET"]) * named["TIME_SCALE"]
    predict = getattr(library(folder, f"clock_{kind}"), f"clock_{kind}_predict")
    assert [predict(row.ctypes) for row in rows.astype("f4" if kind == "float" else "i2")] == [0, 1]


def test_awkward_names_give_distinct_constants(folder):
    named = constants(folder, "named_float")
    for start in ("COLUMN_", "CLASS_"):
        found = [value for key, value in named.items() if key.startswith(start)]
        assert found[: len(TEXTS)] == list(range(len(TEXTS)))


@pytest.mark.parametrize("name", ["prototype", "gaussian", "sparse", "expanded"])
@pytest.mark.parametrize("kind", ["float", "int16"])
def test_stated_flash_is_the_compiled_constants_and_nothing_is_mutable(tmp_path, name, kind):
    made = MAKERS[kind](MODELS[name])
    made.write(tmp_path)
    shell("arm-none-eabi-gcc", "-DMODEL_ANSWER_ONLY", "-c", "model.c", cwd=tmp_path)
    symbols = [
        line.split() for line in shell("arm-none-eabi-nm", "-S", tmp_path / "model.o").split("\n")
    ]
    sized = [(symbol[2].lower(), int(symbol[1], 16)) for symbol in symbols if len(symbol) == 4]
    assert {section for section, _ in sized} == {"t", "r"}
    assert sum(size for section, size in sized if section == "r") == made.figures["flash_bytes"]
    if kind == "float":
        assert made.figures["flash_bytes"] == MODELS[name].size_bytes
    else:
        routines = {symbol[1] for symbol in symbols if symbol[:1] == ["U"]}
        assert all(re.fullmatch("__aeabi_(u?[il]div(mod)?|lmul)", name) for name in routines)


@pytest.mark.parametrize("name", ["thin_plate_float", "targets_int16"])
def test_runs_on_cortex_m(folder, name):
    need("arm-none-eabi-gcc", "qemu-system-arm")
    (verdict,) = export.verify(folder / name, cortex_m=True)
    assert verdict.problems == []
    links = 7 * 6 + 3 * 7
    assert 2 * links < verdict.figures["instructions"] < 100 * links
    assert verdict.figures["flash_bytes"] > 4 * links


ON_AVR = """
#include <avr/pgmspace.h>
#include <avr/sleep.h>
#include <string.h>
#include "model.h"
static const uint8_t rows[] PROGMEM = {%s};
static void put(char c) { while (!(UCSR0A & 1 << UDRE0)) {} UDR0 = c; }
int main(void) {
    INPUT x[MODEL_N_COLUMNS];
    OUTPUT scores[MODEL_N_CLASSES];
    UCSR0B = 1 << TXEN0;
    for (size_t at = 0; at < sizeof rows; at += sizeof x) {
        memcpy_P(x, rows + at, sizeof x);
        model_scores(x, scores);
        put('<');
        for (size_t i = 0; i < 2 * sizeof scores; i++) {
            const char digit = ((uint8_t *)scores)[i / 2] >> (i %% 2 ? 0 : 4) & 15;
            put(digit + (digit < 10 ? '0' : 'a' - 10));
        }
        put('\\n');
    }
    sleep_mode(); /* with interrupts off, this ends the simulation */
}
"""


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("projected", "int16"),
        ("prototype", "int8"),
        ("thin_plate", "int16"),
        ("stretched", "int16"),
        ("gaussian", "float"),
    ],
)
def test_is_right_where_int_has_16_bits_and_tables_stay_in_flash(tmp_path, name, kind):
    made = MAKERS[kind](MODELS[name], "model")
    made.write(tmp_path)
    rows, integers = made.check.vectors[::8], made.check.integers
    if integers:
        rows = integers.integers(rows).astype("<i2" if integers.input_bits == 16 else "<i4")
    (tmp_path / "main.c").write_text(ON_AVR % ",".join(map(str, rows.tobytes())))
    types = ("model_input_t", "int32_t") if integers else ("float", "float")
    defines = f"-DINPUT={types[0]}", f"-DOUTPUT={types[1]}"
    shell("avr-gcc", *AVR, *defines, "main.c", "model.c", "-lm", "-o", "main.elf", cwd=tmp_path)
    assert shell("avr-size", tmp_path / "main.elf").split("\n")[1].split()[1:3] == ["0", "0"]
    printed = shell("simavr", "-m", "atmega328p", "-f", "16000000", tmp_path / "main.elf")
    data = bytes.fromhex("".join(re.findall("<([0-9a-f]+)", printed)))
    if integers:
        expected = integers.outputs(rows.astype(np.int64))
        assert_array_equal(np.frombuffer(data, "<i4"), expected.ravel())
    else:
        expected = reference.outputs(MODELS[name].network, rows)
        assert_allclose(np.frombuffer(data, "<f4"), expected.ravel(), atol=1e-4)


@pytest.mark.parametrize("name", MODELS)
def test_the_integer_reference_follows_the_float_network(name):
    model, rows = MODELS[name], to_c(MODELS[name]).check.vectors[:64]
    integers = quantise(model)
    if name == "expanded":
        assert_array_equal(integers.winners(rows), model.network.winners(rows))
        return
    expected = reference.outputs(model.network, rows)
    found = integers.outputs(integers.integers(rows)) * integers.output_step
    assert_allclose(found, expected, atol=0.003 * np.abs(expected).max())


def test_the_example_goes_from_a_csv_file_to_firmware(tmp_path, request):
    need("arm-none-eabi-gcc", "qemu-system-arm")
    command = Path(sys.executable).with_name("pellucid")
    example = request.config.rootpath / "examples" / "firmware"
    printed = shell("make", "-C", example, f"BUILD={tmp_path}", f"PELLUCID={command}")
    for line in ("pump.c agrees", "load: ok\n", "torque: failure", "unit: ok (unfamiliar)"):
        assert line in printed

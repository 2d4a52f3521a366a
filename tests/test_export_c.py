import ctypes
import re
import sys
from pathlib import Path

import numpy as np
import pytest
import reference
from integer_models import EDGES
from networks import MODELS as SHAPES
from networks import TEXTS, any_shape, with_intervals
from numpy.testing import assert_allclose, assert_array_equal
from toolchains import STRICT, need, shell

from pellucid import export
from pellucid.export import quantise, to_c, to_c_int

MODELS = SHAPES | EDGES | {"intervals": with_intervals(EDGES["never_negative"])}
MAKERS = {"float": to_c, "int16": to_c_int, "int8": lambda *given: to_c_int(*given, bits=8)}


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


@pytest.mark.parametrize("seed", range(8))
def test_loops_of_every_form_run_like_python(tmp_path, seed, monkeypatch):
    need("gcc")
    monkeypatch.setenv("CC", f"gcc -ffast-math {' '.join(STRICT)}")
    (to_c_int if seed % 2 else to_c)(any_shape(seed)).write(tmp_path)
    assert export.verify(tmp_path)[0].problems == []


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
        text.split() for text in shell("arm-none-eabi-nm", "-S", tmp_path / "model.o").split("\n")
    ]
    sized = [(symbol[2].lower(), int(symbol[1], 16)) for symbol in symbols if len(symbol) == 4]
    assert {section for section, _ in sized} == {"t", "r"}
    assert sum(size for section, size in sized if section == "r") == made.figures["flash_bytes"]
    if kind == "float":
        assert made.figures["flash_bytes"] == MODELS[name].size_bytes
    else:
        routines = {symbol[1] for symbol in symbols if symbol[:1] == ["U"]}
        assert all(re.fullmatch("__aeabi_lmul", name) for name in routines)


def test_a_marker_is_a_gap_and_the_header_names_it(folder):
    assert "'a', a gap if it is -200 or 0 */" in (folder / "coded_float/coded_float.h").read_text()
    model, scores = MODELS["coded"], library(folder, "coded_float").coded_float_scores
    found = np.zeros((4, 3), np.float32)
    rows = [[-200, 9999, 1], [0, 9999, 1], [np.nan, np.nan, 1], [9999, -200, 1]]
    for row, out in zip(np.array(rows, np.float32), found, strict=True):
        scores(row.ctypes, out.ctypes)
    assert_allclose(found, model.scores([[a, b, "q"] for a, b, _ in rows]), rtol=1e-5)
    assert (found[:3] == found[0]).all() and (found[3] != found[0]).any()


def test_intervals_are_pythons_and_a_level_out_of_range_is_refused(folder):
    model, interval = (
        MODELS["intervals"],
        library(folder, "intervals_float").intervals_float_interval,
    )
    values = model.values(reference.random_rows(model, 50))
    for level in (0.5, 0.83, 0.95, 0.96, np.nan):
        ends = np.zeros((len(values), 2, 3), np.float32)
        given = [
            interval(row.ctypes, ctypes.c_float(level), low.ctypes, high.ctypes)
            for row, (low, high) in zip(values, ends, strict=True)
        ]
        assert set(given) == {int(level <= 0.95)}
        if level <= 0.95:
            wanted = model.head.interval(values, model.network.outputs(values), level)
            assert (wanted[:, 0, 0] == 0).any()
            assert_allclose(ends.transpose(0, 2, 1), wanted, rtol=1e-4, atol=1e-4)


def test_a_scorecard_reads_like_its_cards(folder):
    floats, integers = (
        (folder / f"scorecard_{kind}" / f"scorecard_{kind}.c").read_text()
        for kind in ("float", "int16")
    )
    assert "x[SCORECARD_FLOAT_COLUMN_DOSE] > 0.3f) points += 3.0f;" in floats
    for source in (floats, integers):
        assert "/* 'age' from 40 to 80: +0.25 for each 1 */" in source
        assert "/* 'ward' is 'a' or 'c': +2 */" in source
        assert "TABLE(" not in source.partition("#endif\n\n#if")[2].partition("ANSWER_ONLY")[0]


@pytest.mark.parametrize("kind", ["float", "int16"])
def test_the_self_test_fails_on_a_damaged_table(tmp_path, kind):
    made = MAKERS[kind](MODELS["sparse"], "broken")
    made.write(tmp_path / "broken")
    source = tmp_path / "broken" / "broken.c"
    start, table, rest = re.split(r"(?<=_relevances, )(\d+\) = \{[^}]*)", source.read_text())
    count, _, cells = table.partition("{")
    source.write_text(start + count + "{" + re.sub(r"\d+", "1", cells) + rest)
    assert library(tmp_path, "broken").broken_self_test() == 0


def test_an_integer_export_has_an_id_of_its_own(folder):
    def ids(kind):
        header = (folder / f"gaussian_{kind}" / f"gaussian_{kind}.h").read_text()
        return re.findall(r'_(?:MODEL_HASH|EXPORT_ID) "(\w+)"', header)

    (signed, floats), (also, wide), (again, narrow) = map(ids, MAKERS)
    assert signed == also == again == floats == MODELS["gaussian"].hash
    assert len({floats, wide, narrow}) == 3


@pytest.mark.parametrize("name", SHAPES)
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
    for line in (
        "pump.c agrees",
        "test: passed",
        "load: ok\n",
        "torque: failure",
        "unit: ok (unfamiliar)",
    ):
        assert line in printed

import re
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from integer_models import EDGES
from networks import MODELS, line, model_of
from toolchains import need, shell

from pellucid.export import to_verilog
from pellucid.export.verify.compare import Verdict
from pellucid.export.verilog import verify
from pellucid.network.coding import Curve
from pellucid.network.layers import Dense
from pellucid.network.schema.column import Column

ALL = MODELS | EDGES


def simulated(made, folder, n_rows=20):
    """On a sample of the export's vectors, to save time."""
    need("iverilog")
    vectors = made.check.vectors[:: len(made.check.vectors) // n_rows]
    found = Verdict(made.check.main_file, len(vectors), [], [], {})
    verify.check_verilog(found, made.check, folder, vectors)
    return found


def netlist_passes(folder, n_rows):
    cells = Path(shutil.which("yosys")).parents[1] / "share/yosys/ice40/cells_sim.v"
    options = ["-g2012", "-DNO_ICE40_DEFAULT_ASSIGNMENTS", f"-Pmodel_tb.ROWS={n_rows}"]
    shell("iverilog", *options, "-smodel_tb", "model_tb.v", "netlist.v", cells, cwd=folder)
    return "PASS" in shell("vvp", "-n", "a.out", cwd=folder)


def dense_model(n_in, n_out):
    weights = np.random.default_rng(0).normal(size=(n_out, n_in))
    columns = [Column(f"x{j}") for j in range(n_in)]
    return model_of(columns, map(line, range(n_in)), Dense(weights, np.zeros(n_out)))


@pytest.mark.parametrize(("seed", "name"), list(enumerate(ALL)))
def test_matches_the_reference_bit_for_bit_and_lints_clean(tmp_path, seed, name):
    made = to_verilog(ALL[name], name, (16, 8)[seed % 2], (1, 3, 5, 2, 64)[seed % 5])
    design, wrapper, *_ = made.write(tmp_path)
    found = simulated(made, tmp_path)
    assert found.problems == []
    assert f"in {made.figures['cycles']} cycles" in found.notes[-2]
    assert "byte-wide ports, it says PASS" in found.notes[-1]
    lint = ("verilator", "--lint-only", "-Wall", "--default-language", "1364-2005")
    assert shell(*lint, design, wrapper) == ""


def test_a_piece_too_steep_for_the_multiplier_is_still_exact(tmp_path):
    curve = Curve(0, (0, 40, 4e6), (-1, 0.9, 1), 0)
    model = model_of([Column("a")], [curve], Dense([[1], [-1]], [0, 0]))
    made = to_verilog(model, X=np.arange(40.0)[:, None])
    made.write(tmp_path)
    assert made.check.integers.input_bits == 24
    assert made.figures["dsp_blocks"] <= 5
    assert simulated(made, tmp_path, 64).problems == []


def test_parallel_units_save_cycles():
    one, many = (to_verilog(dense_model(40, 64), parallel=n).figures for n in (1, 8))
    assert many["cycles"] < one["cycles"] / 4


def test_the_bench_runs_as_its_comment_says_and_meets_every_status(tmp_path):
    made = to_verilog(SimpleNamespace(model_=EDGES["far_guard"]), "module")
    made.write(tmp_path)
    need("iverilog")
    command = re.search("iverilog .*", (tmp_path / "model_module_tb.v").read_text())[0]
    assert shell("sh", "-c", command, cwd=tmp_path).startswith("PASS")
    assert {row[-1] for row in made.files["model_module_tb.hex"].splitlines()[1:]} == set("012")


def test_a_bench_that_knows_no_status_still_works(tmp_path):
    made, plain = (to_verilog(MODELS["prototype"], status=status) for status in (True, False))
    assert "out_status" not in plain.files["model.v"]
    plain.write(tmp_path)
    (tmp_path / "model.v").write_text(made.files["model.v"])
    shell("iverilog", "-Pmodel_tb.ROWS=2", "model_tb.v", "model.v", cwd=tmp_path)
    said = shell("vvp", "-n", "a.out", cwd=tmp_path)  # right answers, but after the status's cycles
    assert f"FAIL: {made.figures['cycles']} cycles, not" in said


@pytest.mark.parametrize(
    ("name", "file", "right", "wrong"),
    [
        ("ties", "model.v", "(out_valid && !(out_ready && last_word))", "0"),
        ("coded", "model.v", "if (rst) at <=", "if (rst && $time < 4) at <="),
        ("ties", "model.v", "+ high_b", "- high_b"),
        ("ties", "model.v", "ranked && beats_best", "ranked && score == best"),
        ("ties", "model_bytes.v", "out_ready && last", "out_ready"),
        ("far_guard", "model.v", "familiarity + score", "score"),
        ("priced", "model.v", "familiarity - penalty", "familiarity"),
        ("coded", "model.v", "|| (column ==", "&& (column =="),
    ],
)
def test_the_bench_catches_faults(tmp_path, name, file, right, wrong):
    made = to_verilog(ALL[name], parallel=2)
    made.write(tmp_path)
    assert right in made.files[file]
    (tmp_path / file).write_text(made.files[file].replace(right, wrong))
    assert "FAIL" in simulated(made, tmp_path, 32).problems[-1]


def test_long_runs_use_verilator(tmp_path, monkeypatch):
    need("verilator", "make", "g++")
    made = to_verilog(EDGES["far_guard"], parallel=2)
    made.write(tmp_path)
    monkeypatch.setattr(verify, "_ICARUS_CYCLES", 10 * made.figures["cycles"])
    found = simulated(made, tmp_path, 64)
    assert found.problems == []
    assert "verilator" in found.notes[0]


def test_synthesises_for_ice40_and_the_netlist_passes_the_bench(tmp_path):
    made = to_verilog(MODELS["prototype"], bits=8, parallel=2, status=False)
    made.write(tmp_path)
    script = "synth_ice40 -dsp -top model; write_verilog netlist.v"
    printed = shell("yosys", "-p", script, "model.v", cwd=tmp_path)
    assert "Warning" not in printed.replace("ABC: Warning", "")
    assert 200 < int(re.findall(r"SB_LUT4 +(\d+)", printed)[-1]) < 2000
    assert 0 < int(re.findall(r"SB_MAC16 +(\d+)", printed)[-1]) <= made.figures["dsp_blocks"]
    assert netlist_passes(tmp_path, 3)


@pytest.mark.parametrize("name", ["projected", "scorecard"])
def test_dsp_blocks_and_block_rams_keep_every_bit(tmp_path, name):
    """Synthesis stops before the plain logic, which takes most of its time."""
    to_verilog(ALL[name]).write(tmp_path)
    script = "synth_ice40 -dsp -top model -run :map_gates; techmap t:$alu t:$macc"
    shell("yosys", "-qp", f"{script}; write_verilog netlist.v", "model.v", cwd=tmp_path)
    assert "SB_MAC16" in (tmp_path / "netlist.v").read_text()
    assert netlist_passes(tmp_path, 3)


def test_is_placed_and_routed_on_an_up5k():
    need("yosys", "nextpnr-ice40")
    made = to_verilog(MODELS["clock"], part="up5k")
    figures = made.figures
    assert figures["clock_mhz"] >= 24
    assert 0.8 < figures["answers_a_second"] * figures["cycles"] / figures["clock_mhz"] / 1e6 < 1
    assert f"{figures['logic_cells']:,} of 5,280 logic cells" in made.summary[1]


def test_a_model_too_large_for_the_part_is_refused_with_both_sizes():
    model = dense_model(100, 90)
    with pytest.raises(ValueError, match=r"UP5K: it needs \d+ block RAMs, where the part has 30"):
        to_verilog(model, part="up5k")
    assert "Too large for an iCE40 UP5K" in to_verilog(model).notices[0]
    with pytest.raises(ValueError, match=r"DSP blocks, where the part has 8\. Lower `parallel`"):
        to_verilog(MODELS["prototype"], parallel=4, part="up5k")

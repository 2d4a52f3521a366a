import re
import shutil
from pathlib import Path

import pytest
from msgspec.structs import replace
from networks import MODELS
from toolchains import need, shell

from pellucid.export import to_verilog
from pellucid.export.verify import runners
from pellucid.export.verify.verdict import verdict


def simulated(made, folder):
    """On a sample of the export's vectors, to save time."""
    need("iverilog")
    vectors = made.check.vectors
    return verdict(replace(made.check, vectors=vectors[:: len(vectors) // 20]), folder)


@pytest.mark.parametrize(("seed", "name"), list(enumerate(MODELS)))
def test_matches_the_reference_bit_for_bit_and_lints_clean(tmp_path, seed, name):
    made = to_verilog(MODELS[name], name, (16, 8)[seed % 2], (1, 3, 5, 2, 64)[seed % 5])
    made.write(tmp_path)
    found = simulated(made, tmp_path)
    assert found.problems == []
    cycles = int(re.search(r"in (\d+) cycles", found.notes[-1])[1])
    assert 0.7 * made.figures["cycles"] <= cycles <= made.figures["cycles"]
    design = tmp_path / made.check.main_file
    assert (
        shell("verilator", "--lint-only", "-Wall", "--default-language", "1364-2005", design) == ""
    )


def test_parallel_units_save_cycles_and_meet_in_a_tree():
    one, many = (to_verilog(MODELS["sparse"], parallel=n) for n in (1, 9))
    assert many.figures["cycles"] < one.figures["cycles"]
    assert many.files["model.v"].count("model_min_of_two block") == 8


def test_the_bench_runs_as_its_comment_says(tmp_path):
    to_verilog(MODELS["ties"], "module", parallel=4).write(tmp_path)
    need("iverilog")
    command = re.search("iverilog .*", (tmp_path / "model_module_tb.v").read_text())[0]
    assert shell("sh", "-c", command, cwd=tmp_path).startswith("PASS")


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("advance = !out_valid || out_ready", "advance = 1"),
        ("(chosen && !out_ready)", "0"),
        ("if (rst) {taken, link_at,", "if (rst && $time < 4) {taken, link_at,"),
        ("sum + term", "sum - term"),
        ("]) < $signed", "]) <= $signed"),
    ],
)
def test_the_bench_catches_faults(tmp_path, right, wrong):
    made = to_verilog(MODELS["ties"], parallel=2)
    made.write(tmp_path)
    assert right in made.files["model.v"]
    (tmp_path / "model.v").write_text(made.files["model.v"].replace(right, wrong))
    need("iverilog")
    assert "FAIL" in verdict(made.check, tmp_path).problems[-1]


def test_long_runs_use_verilator(tmp_path, monkeypatch):
    need("verilator", "make", "g++")
    monkeypatch.setattr(runners, "_ICARUS_CYCLES", 0)
    made = to_verilog(MODELS["gaussian"], parallel=2)
    made.write(tmp_path)
    found = verdict(made.check, tmp_path)
    assert found.problems == []
    assert "verilator" in found.notes[0]


def test_the_ice40_netlist_passes_the_bench(tmp_path):
    to_verilog(MODELS["projected"]).write(tmp_path)
    script = "synth_ice40 -dsp -top model; write_verilog netlist.v"
    assert "SB_MAC16" in shell("yosys", "-p", script, "model.v", cwd=tmp_path)
    cells = Path(shutil.which("yosys")).parents[1] / "share/yosys/ice40/cells_sim.v"
    options = ["-g2012", "-DNO_ICE40_DEFAULT_ASSIGNMENTS", "-Pmodel_tb.ROWS=4", "-smodel_tb"]
    shell("iverilog", *options, "model_tb.v", "netlist.v", cells, cwd=tmp_path)
    assert "PASS" in shell("vvp", "-n", "a.out", cwd=tmp_path)

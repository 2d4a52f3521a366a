"""Each page's Python blocks and `pellucid` commands run, in order, beside the example table."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest
from commands import run

ROOT = Path(__file__).parents[1]


def blocks(page):
    return re.findall(r"^```(python|sh)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


PAGES = [page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if blocks(page)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    shutil.copy(ROOT / "examples" / "pump.csv", tmp_path)
    monkeypatch.chdir(tmp_path)
    if page.name == "signals-tutorial.md":
        runpy.run_path(str(ROOT / "examples" / "fan" / "make_recordings.py"))
    names = {}
    for language, text in blocks(page):
        if language == "python":
            exec(compile(text, page.name, "exec"), names)
            continue
        for line in text.replace("\\\n", " ").splitlines():
            if line.startswith("pellucid "):
                result = run(*shlex.split(line, comments=True)[1:])
                assert result.code == 0, f"{line}\n{result.err}"


def test_links_lead_somewhere():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"

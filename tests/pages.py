"""Reading a report: its text as parsed, and its layout in headless Chromium."""

import html
import json
import os
import re
import shutil
import subprocess
from html.parser import HTMLParser

import pytest

_VOID = {"br", "img", "link", "meta"}
_QUIET = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)


class Page(HTMLParser):
    """`page[id]` is an element's text, and `page.rows(id)` the cells of the tables inside it."""

    def __init__(self, report):
        super().__init__()
        self.tags, self.attributes, self.ids, self._open, self._texts = set(), [], [], [], []
        self.feed(report if isinstance(report, str) else report.html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes
        name = dict(attributes).get("id")
        self.ids += [name] * bool(name)
        if tag not in _VOID:
            self._open.append((tag, name))
        self.handle_data({"tr": "\x01", "td": "\x02", "th": "\x02", "br": " "}.get(tag, ""))

    def handle_endtag(self, tag):
        assert self._open.pop()[0] == tag

    def handle_data(self, text):
        if self._open and self._open[-1][0] != "style":
            self._texts.append(({name for _, name in self._open}, text))

    def _marked(self, name):
        assert name is None or name in self.ids, f"the page has no #{name}"
        return "".join(text for names, text in self._texts if name in names)

    def __getitem__(self, name):
        return " ".join(re.sub("[\x01\x02]", " ", self._marked(name)).split())

    @property
    def text(self):
        return self[None]

    def rows(self, name):
        rows = self._marked(name).split("\x01")[1:]
        return [[" ".join(cell.split()) for cell in row.split("\x02")[1:]] for row in rows]


def in_browser(folder, body, script):
    """Open a local page that holds `body`, and return the value of `script` once it has loaded."""
    browser = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
    if not browser:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("needs chromium on PATH")
    page = folder / "harness.html"
    page.write_text(
        f'<!doctype html><meta charset="utf-8"><body>{body}<script>'
        f"onload = () => document.body.textContent = JSON.stringify({script})</script>",
        "utf-8",
    )
    command = [browser, *_QUIET.split(), f"--user-data-dir={folder / 'profile'}"]
    command += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command += ["--allow-file-access-from-files", "--dump-dom", page.as_uri()]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True)
    return json.loads(html.unescape(re.search("<body>(.*)</body>", done.stdout, re.S)[1]))

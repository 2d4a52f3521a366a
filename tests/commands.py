"""Running the command line in this process."""

import io
import json
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple
from unittest.mock import patch

from pellucid.cli import app


class Result(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


def run(*arguments, stdin=None):
    given = stdin.encode() if isinstance(stdin, str) else stdin or b""
    source, out, err = (io.TextIOWrapper(io.BytesIO(x), "utf-8") for x in (given, b"", b""))
    with patch("sys.stdin", source), redirect_stdout(out), redirect_stderr(err):
        code = app.run(list(map(str, arguments)))
    for stream in (out, err):
        stream.seek(0)
    return Result(code, out.read(), err.read())

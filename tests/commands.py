"""Running the command line in this process."""

import json
from typing import NamedTuple

from typer.testing import CliRunner

from pellucid.cli.app import app


class Result(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


def run(*arguments, stdin=None):
    result = CliRunner().invoke(app, list(map(str, arguments)), stdin, catch_exceptions=False)
    return Result(result.exit_code, result.stdout, result.stderr)

"""The commands, in the order that `--help` lists them."""

import typer

from pellucid.cli.compare import compare
from pellucid.cli.demo import demo
from pellucid.cli.evaluate import evaluate
from pellucid.cli.explain import explain
from pellucid.cli.export import export
from pellucid.cli.fit import fit
from pellucid.cli.predict import predict
from pellucid.cli.report import report
from pellucid.cli.rules import rules
from pellucid.cli.verify import verify

app = typer.Typer(no_args_is_help=True, add_completion=False)
for command in (demo, fit, predict, evaluate, compare, rules, explain, report, export, verify):
    app.command()(command)

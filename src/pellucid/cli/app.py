"""The commands, in the order that `--help` lists them."""

import typer

from pellucid.cli.compare import compare
from pellucid.cli.demo import demo
from pellucid.cli.evaluate import evaluate
from pellucid.cli.explain import explain
from pellucid.cli.export import export
from pellucid.cli.fit import fit
from pellucid.cli.options import as_command
from pellucid.cli.predict import predict
from pellucid.cli.report import report
from pellucid.cli.rules import rules
from pellucid.cli.verify import verify

app = typer.Typer(
    help="Small, readable neural networks that size themselves, from a table to firmware.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (demo, fit, predict, evaluate, compare, rules, explain, report, export, verify):
    app.command()(as_command(command))

"""The commands, in the order that `--help` lists them."""

from collections.abc import Callable

from cyclopts import App, Parameter

from pellucid.cli.compare import compare
from pellucid.cli.demo import demo
from pellucid.cli.errors import reported
from pellucid.cli.evaluate import evaluate
from pellucid.cli.explain import explain
from pellucid.cli.export import export
from pellucid.cli.fit import fit
from pellucid.cli.predict import predict
from pellucid.cli.report import report
from pellucid.cli.rules import rules
from pellucid.cli.verify import verify

app = App(
    "pellucid",
    "Small, readable neural networks that size themselves, from a table to firmware.",
    default_parameter=Parameter(
        allow_leading_hyphen=True,  # as in --missing ---
        allow_repeating=True,
        negative_iterable=(),
        json_dict=False,
        json_list=False,
        show_default=False,
    ),
    end_of_options_delimiter="",
    version_flags=(),
    help_format="plaintext",
    exit_on_error=False,
    print_error=False,
    suppress_keyboard_interrupt=False,
    result_action="return_value",
)
_COMMANDS: list[Callable[..., object]] = [
    demo,
    fit,
    predict,
    evaluate,
    compare,
    rules,
    explain,
    report,
    export,
    verify,
]
for place, command in enumerate(_COMMANDS):
    app.command(command, sort_key=place)


def run(arguments: list[str]) -> int:
    """Run a command line, and give its exit code."""
    return reported(lambda: app(arguments))

"""The sign-off report: one self-contained HTML page, for a file or a notebook."""

import html
import os
from dataclasses import dataclass, field
from typing import Any

from pellucid.files import replacing
from pellucid.network.model import Model


@dataclass(frozen=True)
class Report:
    """A finished page. As the value of a notebook's cell, it shows itself."""

    html: str = field(repr=False)
    summary: str  # the verdict, in one line

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page. A failure leaves any earlier file whole."""
        with replacing(path) as stream:
            stream.write(self.html.encode())

    def _repr_html_(self) -> str:
        """A frame keeps the page's styles and the notebook's apart, and runs no script."""
        return (
            '<iframe title="Model report" sandbox="allow-same-origin" '
            f'srcdoc="{html.escape(self.html)}" '
            'style="width:100%;height:820px;border:1px solid #dfe5ea"></iframe>'
        )


def make_report(
    model: Model,
    X: Any,
    y: Any,
    *,
    source: str = "",
    held_out: tuple[Any, Any] | None = None,
    show_rows: bool = False,
) -> Report:
    """Report on a model, given labelled rows. `source` names their table.

    The verdict rests on the rows that are new to the model or, without those, on the score in its
    fit record. For regression, `held_out` may give the (truth, predictions) behind that score.
    Only `show_rows` puts single rows in the page: the worst mistakes and the smallest clusters.
    """
    from pellucid.explain.report.evidence import gather
    from pellucid.explain.report.page import render

    return Report(*render(model, gather(model, X, y), source, held_out, show_rows))

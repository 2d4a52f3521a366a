"""The sign-off report: one self-contained HTML page, for a file or a notebook."""

import html
import os
from dataclasses import dataclass, field
from typing import Any

from pellucid.files import replacing
from pellucid.network.model import as_model


@dataclass(frozen=True)
class Report:
    """A finished page. As the value of a notebook's cell, it shows itself.

    Attributes
    ----------
    html : str
    summary : str
        The verdict, in one line.

    Examples
    --------
    >>> from pellucid import PrototypeClassifier, explain
    >>> X, y = [[x, x % 3] for x in range(100)], ["ok"] * 70 + ["hot"] * 30
    >>> model = PrototypeClassifier().fit(X, y)
    >>> explain.make_report(model, X, y).html[:15]
    '<!doctype html>'
    """

    html: str = field(repr=False)
    summary: str

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page. A failure leaves any earlier file whole."""
        with replacing(path) as stream:
            stream.write(self.html.encode())

    def _repr_html_(self) -> str:
        """A frame keeps the page's styles and the notebook's apart, and runs no script."""
        # Without a base, the contents would link to the notebook's own address.
        page = self.html.replace("<head>", '<head><base href="about:srcdoc">', 1)
        return (
            '<iframe title="Model report" sandbox="allow-same-origin" '
            f'srcdoc="{html.escape(page)}" '
            'style="width:100%;height:820px;border:1px solid #dfe5ea"></iframe>'
        )


def make_report(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    source: str = "",
    held_out: tuple[Any, Any] | None = None,
    show_rows: bool = False,
) -> Report:
    """Write the page that a reviewer signs.

    Parameters
    ----------
    model : Model or fitted estimator
    X : array, list of rows or data frame
    y : array
        Labels. The verdict rests on these rows or, if the model was trained on them, on the score
        in its fit record. A novelty detector needs none; if given, they are "normal" and "alarm",
        or those of the table that named its healthy label.
    source : str, optional
        The table's name, for the heading.
    held_out : (truth, predictions), optional
        For quantities: the answers behind the recorded score, to plot in place of training rows.
    show_rows : bool, default=False
        Put single rows in the page: the worst mistakes, and the smallest clusters.

    Returns
    -------
    Report

    Examples
    --------
    >>> from pellucid import PrototypeClassifier, explain
    >>> X, y = [[x, x % 3] for x in range(100)], ["ok"] * 70 + ["hot"] * 30
    >>> model = PrototypeClassifier().fit(X, y)
    >>> explain.make_report(model, X, y).summary  # doctest: +ELLIPSIS
    'Model ...: validation accuracy ... bytes.'
    """
    from pellucid.explain.report.evidence import gather
    from pellucid.explain.report.page import render

    model = as_model(model)
    return Report(*render(model, gather(model, X, y), source, held_out, show_rows))

"""The renderings of a list of reports, by name."""

from collections.abc import Callable, Sequence
from functools import partial

from . import data, html, markdown, text
from .report import Report


def _as_text(style: text.Style, reports: Sequence[Report]) -> str:
    overview = [text.render_overview([report.summary for report in reports], style)] if len(reports) > 1 else []
    return "\n".join([*overview, *(text.render(report, style) for report in reports)])


FORMATS: dict[str, Callable[[Sequence[Report]], str]] = {
    "text": partial(_as_text, text.PLAIN),
    "colour": partial(_as_text, text.COLOUR),
    "markdown": lambda reports: "\n".join(map(markdown.render, reports)),
    "html": html.render,
    "json": data.render,
}
_BY_SUFFIX = {".md": "markdown", ".html": "html", ".htm": "html", ".json": "json"}


def render_for(suffix: str, reports: Sequence[Report]) -> str:
    return FORMATS[_BY_SUFFIX.get(suffix.lower(), "text")](reports)

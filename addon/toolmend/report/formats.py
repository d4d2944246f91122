"""The renderings of a list of reports, by name."""

from collections.abc import Callable, Sequence

from . import data, html, markdown, text
from .report import Report

FORMATS: dict[str, Callable[[Sequence[Report]], str]] = {
    "text": lambda reports: "\n".join(map(text.render, reports)),
    "colour": lambda reports: "\n".join(text.render(report, text.COLOUR) for report in reports),
    "markdown": lambda reports: "\n".join(map(markdown.render, reports)),
    "html": html.render,
    "json": data.render,
}
_BY_SUFFIX = {".md": "markdown", ".html": "html", ".htm": "html", ".json": "json"}


def render_for(suffix: str, reports: Sequence[Report]) -> str:
    return FORMATS[_BY_SUFFIX.get(suffix.lower(), "text")](reports)

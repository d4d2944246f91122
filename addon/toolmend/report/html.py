"""Reports and the overview as pages. One that is saved to a file is whole in itself, and has no script."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import jinja2
from markupsafe import Markup

from ..rules import Rule
from . import listing, marking, rows, wording
from .diff.events import Change, Fold
from .listing import ListedTurn, Query
from .overview import overview_of
from .report import Report
from .verdict import Verdict

_TEMPLATES = Path(__file__).with_name("templates")


@dataclass(frozen=True)
class Site:
    """The addresses that a page has when it is served, and not saved."""

    root: str
    page: str = ""
    flow: str = ""  # In mitmweb's own list.


def render(reports: Sequence[Report], site: Site | None = None) -> str:
    turns = [ListedTurn(report.summary, f"#turn-{number}") for number, report in enumerate(reports, 1)]
    overview = overview_of(report.summary for report in reports)
    return _template("reports.html").render(reports=reports, site=site, overview=overview, turns=turns, query=None)


def render_overview(turns: Sequence[ListedTurn], query: Query, site: Site) -> str:
    overview = overview_of(turn.summary for turn in turns)
    return _template("index.html").render(overview=overview, turns=query.select(turns), query=query, site=site)


def render_message(message: str, site: Site) -> str:
    return _template("message.html").render(message=message, site=site)


def script() -> str:
    return (_TEMPLATES / "live.js").read_text(encoding="utf-8")


def load_templates() -> None:
    """Compile them all now, so that the first page need not."""
    for name in _environment().list_templates(extensions=["html", "css"]):
        _template(name)


def _template(name: str) -> jinja2.Template:
    return _environment().get_template(name)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.globals |= {"wording": wording, "rows": rows, "listing": listing, "Verdict": Verdict}
    environment.globals |= {"cells": marking.cells, "changes_with": _changes_with}
    environment.filters |= {"shown": marking.shown, "folded": marking.folded, "with_code": _with_code}
    environment.filters |= {"number": "{:,}".format, "clock": _clock}
    environment.tests["fold"] = lambda entry: isinstance(entry, Fold)
    return environment


def _changes_with(rule: Rule, report: Report) -> list[tuple[int, Change]]:
    """The changes that are shown for a rule, each with its position."""
    return [(at, entry) for at, entry in enumerate(report.changes) if isinstance(entry, Change) and rule in entry.rules]


def _with_code(sentence: str) -> Markup:
    """Set the `quoted` words of the catalogue's sentences as code."""
    parts = enumerate(sentence.split("`"))
    return Markup().join(Markup("<code>{}</code>").format(part) if position % 2 else part for position, part in parts)


def _clock(timestamp: float) -> str:
    is_today = time.localtime(timestamp)[:3] == time.localtime()[:3]
    return time.strftime("%H:%M:%S" if is_today else "%d %b %H:%M", time.localtime(timestamp))

"""The report as one self-contained page, with the two sides next to each other."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cache
from itertools import zip_longest
from pathlib import Path

import jinja2
from markupsafe import Markup

from ..rules import Rule
from . import wording
from .diff.events import Change, Fold
from .reading import payload
from .report import Report
from .verdict import Verdict
from .wording import clip, printable

_CONTEXT = 2
_MAX_LINES = 400


@dataclass(frozen=True)
class IndexRow:
    link: str
    when: str
    verdict: Verdict
    subject: str
    rules: list[str]


@dataclass(frozen=True)
class Row:
    before: str | None
    after: str | None
    changed: bool = True


def render(reports: Sequence[Report], index_link: str = "") -> str:
    return _templates().get_template("report.html").render(reports=reports, index_link=index_link)


def render_index(rows: Sequence[IndexRow]) -> str:
    return _templates().get_template("index.html").render(rows=rows)


@cache
def _templates() -> jinja2.Environment:
    loader = jinja2.FileSystemLoader(Path(__file__).with_name("templates"))
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.globals |= {"wording": wording, "rows_of": _rows_of}
    environment.tests["fold"] = lambda entry: isinstance(entry, Fold)
    environment.filters["shown"] = lambda text: "\n".join(map(printable, text.split("\n")))
    environment.filters["with_code"] = _with_code
    return environment


def _with_code(sentence: str) -> Markup:
    """Set the `quoted` words of the catalogue's sentences as code."""
    parts = enumerate(sentence.split("`"))
    return Markup().join(Markup("<code>{}</code>").format(part) if position % 2 else part for position, part in parts)


def _rows_of(change: Change) -> Iterator[Row]:
    verbatim = Rule.SSE_FRAMING in change.rules
    added = (wording.brief(event, verbatim=verbatim) for event in change.after)
    if change.edited is None:
        before = wording.brief(change.before, verbatim=verbatim) if change.before else None
        yield from (Row(old, new, old != new) for old, new in zip_longest([before], added))
        return
    for position, line in enumerate(added):
        if position == change.edited:
            yield from _side_by_side(_pretty(change.before), _pretty(change.after[position]))
        else:
            yield Row(None, line)


def _pretty(event: str) -> list[str]:
    lines = json.dumps(payload(event.encode()), indent=2, ensure_ascii=False).split("\n")
    return [printable(clip(line.removesuffix(","))) for line in lines[:_MAX_LINES]]


def _side_by_side(before: list[str], after: list[str]) -> Iterator[Row]:
    groups = SequenceMatcher(None, before, after, autojunk=False).get_grouped_opcodes(_CONTEXT)
    for position, group in enumerate(groups):
        if position:
            yield Row("⋯", "⋯", changed=False)
        for tag, old_start, old_end, new_start, new_end in group:
            pairs = zip_longest(before[old_start:old_end], after[new_start:new_end])
            yield from (Row(old, new, tag != "equal") for old, new in pairs)

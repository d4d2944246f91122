"""Turns the stretches of content that change into spans that cover all of it."""

from collections.abc import Iterable
from dataclasses import dataclass

from ..rules import Rule
from .outcome import Span, TextFate


@dataclass(slots=True)
class TextEdit:
    """A stretch of content that does not stay as it is."""

    start: int
    end: int
    fate: TextFate
    rule: Rule


def spans_between(start: int, end: int, edits: Iterable[TextEdit]) -> list[Span]:
    """`edits` are in the order of their starts. Where two overlap, the earlier wins."""
    spans = []
    for edit in edits:
        if edit.start >= end:
            break
        if edit.start > start:
            spans.append(Span(edit.start - start))
            start = edit.start
        if (stop := min(edit.end, end)) > start:
            spans.append(Span(stop - start, edit.fate, edit.rule))
            start = stop
    return [*spans, Span(end - start)] if end > start else spans

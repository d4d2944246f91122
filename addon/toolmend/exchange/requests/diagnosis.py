"""Chooses the fixes for a refusal: those that it points at, and that change the refused request.

All that it points at for certain are taken together. Failing those, one last resort is tried. An error in unknown
words, or in another language, still gives away a field or a path, and then one guess is tried.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from operator import attrgetter

from .draft import Draft
from .fix import Fix, Lessons
from .refusal import RefusalText
from .table.words import CONTEXT_FULL, FORCED_WHILE_THINKING, either

# These quote what the model wrote, which may be any words at all.
_PARSER_FAILURE = r"failed to parse input|error parsing tool call|xml syntax error|tool_use_failed"
# No change keeps the meaning of these, and they may name any field.
_INCURABLE = either(
    CONTEXT_FULL,
    r"too many|rate.?limit|quota|api.?key|overloaded",
    r"maximum (?:of|number)|too long|\bttl\b|\bimages?\b|image_url|for response_format",
    r"filter|policy|moderat|safety\b|\brisk|inappropriate|flagged",
    FORCED_WHILE_THINKING,
)
# A passing failure would make a wrong guess look like the cure, so a 500 must show that it is about the request.
_BLAMES_THE_REQUEST = r"\b4(?:00|22)\b|template|jinja|invalid|validat"


def is_context_full(status: int, body: bytes) -> bool:
    return bool(re.search(CONTEXT_FULL, RefusalText(status, body).text))


def diagnose(refusal: RefusalText, fixes: Sequence[Fix], tried: Lessons, new_draft: Callable[[], Draft]) -> Lessons:
    def says(pattern: str) -> bool:
        return bool(pattern and re.search(pattern, refusal.text))

    def pointed_at(pattern_of: Callable[[Fix], str]) -> Lessons:
        found = {}
        for fix in fixes:
            if says(pattern_of(fix)) and not says(fix.unless):
                subjects = fix.subjects(refusal, new_draft()) if fix.subjects else set()
                if subjects or not fix.subjects:
                    found[fix] = frozenset(subjects)
        return found

    def effective(lessons: Lessons, *last_resorts: bool) -> Iterator[tuple[Fix, frozenset[str]]]:
        for fix, subjects in lessons.items():
            if fix.is_last_resort in last_resorts:
                fix.change(draft := new_draft(), *subjects)
                if draft.changes.count:
                    yield fix, subjects

    if says(_PARSER_FAILURE):
        return {}
    known = pointed_at(attrgetter("sign"))
    if lessons := dict(effective(known, False)) or dict(islice(effective(known, True), 1)):
        return lessons
    has_failed = not known.keys().isdisjoint(tried)  # The error is understood, and its fix did not help.
    if has_failed or says(_INCURABLE) or not (400 <= refusal.status < 500 or says(_BLAMES_THE_REQUEST)):
        return {}
    return dict(islice(effective(pointed_at(attrgetter("clue")), False, True), 1))

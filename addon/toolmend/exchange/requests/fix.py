"""What a fix is, and how a refusal chooses among fixes."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from ...rules import Rule
from .draft import Draft
from .refusal import Refusal

type Change = Callable[..., None]  # Takes a draft, and then the fix's subjects.
type Lessons = dict[Fix, frozenset[str]]  # The fixes that a server needs, each with its subjects.


@dataclass(frozen=True, eq=False)
class Fix:
    """`sign`, `clue` and `unless` are patterns, searched for in the lower-case text of a refusal."""

    rule: Rule
    change: Change
    sign: str = ""  # The error says that this is the fault.
    clue: str = ""  # The error may mean it. That counts only if no fix knows the error.
    unless: str = ""
    is_last_resort: bool = False  # It waits until the milder fixes for its sign have nothing left to change.
    subjects: Callable[[Refusal, Draft], set[str]] | None = None  # What it is to work on, such as a field's name.
    implies: Change | None = None
    is_safe: bool = False  # It loses nothing, and cures what a server may drop in silence, so `always` applies it.


def diagnose(refusal: Refusal, fixes: Sequence[Fix], new_draft: Callable[[], Draft], *, may_guess: bool) -> Lessons:
    """The fixes that the refusal points at and that change the refused request.

    All that it points at for certain are taken together. Failing those, one last resort is tried. An error that no
    fix knows, in other words or another language, still gives away a field or a path: then one guess is tried.
    """

    def pointed_at(pattern_of: Callable[[Fix], str]) -> Lessons:
        found = {}
        for fix in fixes:
            if _says(refusal, pattern_of(fix)) and not _says(refusal, fix.unless):
                subjects = fix.subjects(refusal, new_draft()) if fix.subjects else set()
                if subjects or not fix.subjects:
                    found[fix] = frozenset(subjects)
        return found

    def effective(lessons: Lessons, candidates: Iterable[Fix]) -> Iterable[tuple[Fix, frozenset[str]]]:
        for fix in candidates:
            fix.change(draft := new_draft(), *lessons[fix])
            if draft.changes.count:
                yield fix, lessons[fix]

    known = pointed_at(lambda fix: fix.sign)
    if certain := dict(effective(known, (fix for fix in known if not fix.is_last_resort))):
        return certain
    if known:
        trials = effective(known, (fix for fix in known if fix.is_last_resort))
    else:
        guesses = pointed_at(lambda fix: fix.clue) if may_guess else {}
        trials = effective(guesses, guesses)
    return next(({fix: subjects} for fix, subjects in trials), {})


def _says(refusal: Refusal, pattern: str) -> bool:
    return bool(pattern and re.search(pattern, refusal.text))

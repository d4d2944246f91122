"""Combines what a server has asked for."""

from .fix import Change, Lessons
from .fixes import contents, reasoning, roles, schemas
from .table import FIXES

SAFE_LESSONS: Lessons = {fix: frozenset() for fix in FIXES if fix.is_safe}

_FIX_THAT_MAKES = {fix.change: fix for fix in FIXES}
_SUBJECT_OVERHEAD = 120  # Bytes, besides its text.
_OPPOSITES: tuple[tuple[set[Change], set[Change]], ...] = (
    (
        {reasoning.restore_reasoning, reasoning.pad_calling_turns, reasoning.pad_all_turns, reasoning.pad_signatures},
        {reasoning.remove_reasoning_fields, reasoning.remove_reasoning_blocks},
    ),
    ({roles.developer_to_system}, {roles.system_to_developer}),
    ({contents.give_calls_text}, {contents.avoid_blank_text}),
    ({schemas.add_properties}, {schemas.remove_empty_objects}),
)


def with_implied(lessons: Lessons) -> Lessons:
    return {_FIX_THAT_MAKES[fix.implies]: frozenset[str]() for fix in lessons if fix.implies} | lessons


def combined(older: Lessons, newer: Lessons) -> Lessons:
    """Another server may have come to stand behind a URL, so a lesson replaces an older one that says the opposite."""
    if not older or not newer:
        return older or newer
    changes = {fix.change for fix in newer}
    sides = (*_OPPOSITES, *(pair[::-1] for pair in _OPPOSITES))
    replaced = {change for side, other in sides if side & changes for change in other}
    kept = {fix: subjects for fix, subjects in older.items() if fix.change not in replaced}
    return kept | {fix: subjects | kept.get(fix, frozenset()) for fix, subjects in newer.items()}


def size_of(lessons: Lessons) -> int:
    return sum(_SUBJECT_OVERHEAD + len(subject) for subjects in lessons.values() for subject in ("", *subjects))

"""Lines up the events of the two sides, and finds what changed in them, down to the field."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, repeat, zip_longest
from os.path import commonprefix
from typing import Any

from .. import jsontext, limits
from ..jsontext import Json
from ..rules import Rule
from ..wire import body, sse
from .record import Record

_SHOWN_ALIKE = 2  # Further events with the same rules are folded.
_SHOWN_AFTER = 24
_CLIP = 400
_ABSENT = object()


@dataclass(slots=True)
class Step:
    """One upstream event, and what the client got for it."""

    number: int
    before: bytes  # Empty for the end of the body.
    after: list[bytes]
    rules: tuple[Rule, ...]

    @property
    def changed(self) -> bool:
        return self.after != ([self.before] if self.before else [])


@dataclass(frozen=True)
class Alignment:
    steps: list[Step]

    @classmethod
    def of(cls, record: Record) -> "Alignment":
        if body.is_document(record.client) or record.status >= 300:
            return cls([Step(0, record.upstream, [record.client], tuple(record.rules))])
        before = split(record.upstream)
        after = before if record.client == record.upstream else split(record.client)
        rules: defaultdict[int, tuple[Rule, ...]] = defaultdict(tuple)
        for finding in record.sent.findings:
            for number in set(finding.events):
                rules[number] += () if finding.rule in rules[number] else (finding.rule,)
        steps = [Step(number, raw, [], rules.get(number, ())) for number, raw in enumerate([*before, b""])]
        end = len(before)  # An event of no known origin is put down to the end of the body.
        for raw, origin in zip(after, chain(record.origins, repeat(end)), strict=False):
            steps[min(origin, end)].after.append(raw)
        return cls(steps)


@dataclass(frozen=True)
class FieldChange:
    path: str
    before: str | None  # As JSON. None if the field is absent.
    after: str | None


@dataclass(frozen=True)
class Change:
    event: int | None  # None for the end of the body.
    rules: tuple[Rule, ...]
    before: str
    after: list[str]
    fields: list[FieldChange]  # Between `before` and `after[edited]`.
    edited: int | None  # None if no event on the client's side is an edit of `before`.


@dataclass
class Fold:
    unchanged: int = 0
    repeats: Counter[tuple[Rule, ...]] = field(default_factory=Counter)
    unsent: int = 0  # Still held, or after the error ending.


def split(capture: bytes) -> list[bytes]:
    try:
        whole = body.is_document(capture) and body.read_object(capture) is not None
    except limits.LimitError:
        whole = True
    return [capture] if whole else [frame.raw for frame in sse.split(capture)]


def fold(alignment: Alignment, *, stops_early: bool) -> list[Change | Fold]:
    """The changes, with unchanged events and repeats of one fault folded between them."""
    entries: list[Change | Fold] = []
    shown: Counter[tuple[tuple[Rule, ...], int]] = Counter()
    for step in alignment.steps:
        changed = step.changed
        unsent = changed and stops_early and not step.after and not step.rules
        if changed and not unsent and shown[kind := (step.rules, len(step.after))] < _SHOWN_ALIKE:
            shown[kind] += 1
            entries.append(_describe(step))
            continue
        if not step.before and not changed:
            continue
        if not entries or not isinstance(last := entries[-1], Fold):
            entries.append(last := Fold())
        if unsent:
            last.unsent += 1
        elif changed:
            last.repeats[step.rules] += 1
        else:
            last.unchanged += 1
    return entries


def payload(raw: bytes) -> Any:
    """The JSON of an event or a document, or None."""
    data = raw if body.is_document(raw) else next((frame.data for frame in sse.split(raw) if frame.data), b"")
    return body.readable_object(data)


def clip(text: str, length: int = _CLIP) -> str:
    if len(text) <= length:
        return text
    return f"{text[: length * 3 // 4]} … {len(text) - length} more characters … {text[-length // 4 :]}"


def _describe(step: Step) -> Change:
    """Take the most similar event on the client's side as the edit of the upstream's, and the rest as added."""
    after, original = step.after[:_SHOWN_AFTER], payload(step.before)
    edits = {
        position: list(_changed_fields(original, edited, ""))
        for position, edited in enumerate(map(payload, after))
        if original and edited and _kind(original) == _kind(edited)
    }
    best = min(edits, key=lambda position: sum(map(_size, edits[position])), default=None)
    before, *texts = (raw.decode(errors="backslashreplace") for raw in (step.before, *after))
    fields = [] if best is None else edits[best]
    return Change(step.number if step.before else None, step.rules, before, texts, fields, best if fields else None)


def _kind(event: Json) -> tuple[Any, bool]:
    return "response" in event or event.get("type"), "error" in event


def _size(change: FieldChange) -> int:
    return len(change.before or "") + len(change.after or "")


def _changed_fields(before: Any, after: Any, path: str) -> Iterator[FieldChange]:
    if isinstance(before, dict) and isinstance(after, dict):
        for key in before | after:
            yield from _changed_fields(before.get(key, _ABSENT), after.get(key, _ABSENT), f"{path}.{key}".lstrip("."))
    elif isinstance(before, list) and isinstance(after, list):
        for position, (old, new) in enumerate(zip_longest(before, after, fillvalue=_ABSENT)):
            yield from _changed_fields(old, new, f"{path}[{position}]")
    elif type(before) is not type(after) or (before != after and before == before):  # NaN is not itself.
        old, new = (None if value is _ABSENT else jsontext.dumps(value) for value in (before, after))
        skip = max(0, len(commonprefix([old or "", new or ""])) - _CLIP // 4)
        yield FieldChange(path, *(text and clip(("…" if skip else "") + text[skip:]) for text in (old, new)))

"""Lines up the events of the two sides, and folds those that tell nothing new."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, repeat

from ...jsontext import Json
from ...rules import Rule
from .. import reading
from ..record import Record
from . import fields
from .fields import FieldChange

_SHOWN_ALIKE = 2  # Further events with the same rules are folded.
_MOST_CHANGES = 100
_FOLD_SAMPLE = 20


@dataclass(slots=True)
class Step:
    """One upstream event, and what the client got in its place."""

    number: int
    before: bytes  # Empty for the end of the body, and if the event is in another step.
    after: list[bytes]
    rules: tuple[Rule, ...] = ()


@dataclass(frozen=True)
class Alignment:
    events: list[bytes]  # The upstream's.
    runs: list[Step | range]  # In the order in which the client got them. A range is of unchanged events.

    @property
    def changed(self) -> list[Step]:
        return [run for run in self.runs if isinstance(run, Step)]


def align(record: Record) -> Alignment:
    events = [record.upstream] if record.status >= 300 else reading.split(record.protocol, record.upstream)
    if record.client == record.upstream:
        return Alignment(events, [range(len(events))] if record.upstream else [])
    later_rules = (Rule.ASKED_AGAIN,) if record.continuation else ()
    got = reading.split(record.protocol, record.client)
    if record.status >= 300 or (not record.request.streamed and reading.is_plain(record.client)):
        return Alignment(events, [Step(0, record.upstream, got, (*record.sent.rules, *later_rules))])

    rules = _rules_by_event(record)
    rules[len(events)] += later_rules
    runs: list[Step | range] = []
    for number, before, after in _in_client_order(events, got, record):
        if len(after) != 1 or after[0] != before:
            runs.append(Step(number, before, after, rules[number]))
        elif runs and isinstance(last := runs[-1], range) and last.stop == number:
            runs[-1] = range(last.start, number + 1)
        else:
            runs.append(range(number, number + 1))
    return Alignment(events, runs)


def _rules_by_event(record: Record) -> defaultdict[int, tuple[Rule, ...]]:
    rules: defaultdict[int, tuple[Rule, ...]] = defaultdict(tuple)
    for finding in record.sent.findings:
        for number in finding.events:
            if finding.rule not in rules[number]:
                rules[number] += (finding.rule,)
    return rules


def _in_client_order(events: list[bytes], got: list[bytes], record: Record) -> Iterator[tuple[int, bytes, list[bytes]]]:
    """Each run of the client's events that has one origin, beside the upstream's event with that number.

    An event that caused several runs stands beside the one that holds it unchanged, or else beside the last.
    One that caused none stands where it would have come. What has no known origin belongs to the end of the body.
    """
    end = len(events)
    origins = [min(origin, end) for _, origin in zip(got, chain(record.origins, repeat(end)), strict=False)]
    beside = {origin: position for position, origin in enumerate(origins) if origin < end}
    beside |= {origin: at for at, origin in enumerate(origins) if origin < end and got[at] == events[origin]}
    dropped = [number for number in reversed(range(end)) if number not in beside]
    start = 0
    for stop, origin in enumerate(origins, 1):
        if stop < len(origins) and origins[stop] == origin:
            continue
        while dropped and dropped[-1] < origin:
            yield dropped[-1], events[dropped.pop()], []
        yield origin, events[origin] if start <= beside.get(origin, -1) < stop else b"", got[start:stop]
        start = stop
    yield from ((number, events[number], []) for number in reversed(dropped))


@dataclass(frozen=True)
class Change:
    event: int | None  # None for the end of the body.
    rules: tuple[Rule, ...]
    before: str
    after: list[str]
    fields: list[FieldChange]  # Between `before` and `after[edited]`. Empty if both say the same.
    edited: int | None  # None if no event on the client's side is a version of `before`.


@dataclass
class Fold:
    unchanged: int = 0
    repeats: Counter[tuple[Rule, ...]] = field(default_factory=Counter)
    unsent: int = 0  # Still held, or after the reply had failed.
    sample: dict[int, str] = field(default_factory=dict)  # The first of the upstream's events, by number.

    @property
    def size(self) -> int:
        return self.unchanged + self.repeats.total() + self.unsent


def fold(alignment: Alignment, *, stops_early: bool) -> list[Change | Fold]:
    """The changes, with unchanged events and repeats of one fault folded between them."""
    entries: list[Change | Fold] = []
    shown: Counter[tuple[tuple[Rule, ...], int]] = Counter()
    unsent_from = _start_of_unsent(alignment) if stops_early else len(alignment.runs)
    for position, run in enumerate(alignment.runs):
        is_dropped_in_silence = isinstance(run, Step) and not (run.after or run.rules)
        is_unsent = position >= unsent_from or (stops_early and is_dropped_in_silence)
        if isinstance(run, Step) and not is_unsent:
            kind = run.rules, len(run.after)
            if shown[kind] < (_SHOWN_ALIKE if run.before else _MOST_CHANGES) and len(entries) < _MOST_CHANGES:
                shown[kind] += 1
                entries.append(describe(run, len(alignment.events)))
                continue
        if not entries or not isinstance(last := entries[-1], Fold):
            entries.append(last := Fold())
        if isinstance(run, range):
            last.unchanged += len(run)
        elif is_unsent:
            last.unsent += 1
        else:
            last.repeats[run.rules] += 1
        if len(last.sample) < _FOLD_SAMPLE:
            last.sample |= _sample_of(run, alignment, _FOLD_SAMPLE - len(last.sample))
    return entries


def _sample_of(run: Step | range, alignment: Alignment, most: int) -> dict[int, str]:
    if isinstance(run, range):
        return {number: text_of(alignment.events[number]) for number in run[:most]}
    return {run.number: text_of(run.before)} if run.before else {}


def _start_of_unsent(alignment: Alignment) -> int:
    """Where the last events begin, for which the client has got nothing yet."""
    start = len(alignment.runs)
    while start and isinstance(run := alignment.runs[start - 1], Step) and not run.after:
        start -= 1
    return start


def text_of(event: bytes) -> str:
    return event.decode(errors="backslashreplace")


def describe(step: Step, event_count: int) -> Change:
    """Take the most similar event on the client's side as the edit of the upstream's, and the rest as added."""
    edits: dict[int, list[FieldChange]] = {}
    if step.before in step.after:
        edits[step.after.index(step.before)] = []
    elif original := reading.payload(step.before):
        for position, edited in enumerate(map(reading.payload, step.after)):
            if edited and _kind(original) == _kind(edited):
                edits[position] = list(fields.compare(original, edited))
    best = min(edits, key=lambda position: sum(map(_size, edits[position])), default=None)
    return Change(
        step.number if step.number < event_count else None,
        step.rules,
        text_of(step.before),
        [text_of(event) for event in step.after],
        [] if best is None else edits[best],
        best,
    )


def _kind(event: Json) -> tuple[object, bool]:
    return "response" in event or event.get("type"), "error" in event


def _size(change: FieldChange) -> int:
    return len(change.before or "") + len(change.after or "")

"""Lays a report out as rows with one text for each side. The text, Markdown and HTML all show these."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import zip_longest

from .. import jsontext
from ..protocols.model import Reply, ReplyCall
from . import reading
from .diff.events import Change
from .diff.fields import FieldChange
from .record import Fate
from .report import Report
from .verdict import Verdict
from .wording import counted

_ENVELOPE = ("id", "object", "created", "created_at", "model", "system_fingerprint", "sequence_number")
_MOST_ROWS = 300  # For one event.


@dataclass(frozen=True)
class Row:
    label: str
    sides: tuple[str, ...]  # Empty where a side has no such part.
    is_pending: bool = False  # The client has not got all of it yet, or left before it did.

    @property
    def differs(self) -> bool:
        return len(set(self.sides)) > 1 and not self.is_pending


def side_titles(report: Report) -> list[str]:
    """Those of `reply_rows`. Events have only the last two."""
    client = "A repair would send" if report.observed else "To the client"
    if report.gateway and report.gateway.provider_reply:
        return ["From the provider", "From the gateway", client]
    client += "".join(f", with try {each.number}" for each in report.tries if each.fate is Fate.CONTINUED)
    sent = next((each for each in report.tries if each.fate is Fate.SENT), report.tries[-1])
    return [f"From the upstream, in try {sent.number}" if len(report.tries) > 1 else "From the upstream", client]


def reply_rows(report: Report) -> list[Row]:
    provider = report.gateway and report.gateway.provider_reply
    rows = rows_of_replies([*([provider] if provider else []), report.upstream, report.client])
    if provider:  # A gateway may translate these, and loses nothing by it.
        spelt_freely = [row for row in rows if row.label in ("finish", "usage") or row.label.endswith(" id")]
        rows = [row for row in rows if row not in spelt_freely or row.sides[1] != row.sides[2]]
    if report.verdict in (Verdict.ARRIVING, Verdict.ABANDONED):
        return [Row(row.label, row.sides, row.differs and row.sides[-2].startswith(row.sides[-1])) for row in rows]
    return rows


def rows_of_replies(replies: Sequence[Reply]) -> list[Row]:
    rows = [
        Row("reasoning", tuple(reply.reasoning for reply in replies)),
        Row("text", tuple(reply.text for reply in replies)),
    ]
    for position, calls in enumerate(_matched_calls(replies)):
        texts = (f"{call.name or '(no name)'} {call.arguments}" if call else "" for call in calls)
        rows.append(Row(f"call {position}", tuple(texts)))
        if len({call.id for call in calls if call}) > 1:
            rows.append(Row(f"call {position} id", tuple(call.id if call else "" for call in calls)))
    rows += [
        Row("finish", tuple(reply.finish for reply in replies)),
        Row(
            "usage",
            tuple(jsontext.dumps(dict(sorted(reply.usage.items()))) if reply.usage else "" for reply in replies),
        ),
        Row("error", tuple(reply.error for reply in replies)),
    ]
    return [row for row in rows if any(row.sides)]


def _matched_calls(replies: Sequence[Reply]) -> list[list[ReplyCall | None]]:
    """Each call beside its version on the other sides, so that a lost one does not shift the rest."""
    matched: list[list[ReplyCall | None]] = []
    for side, reply in enumerate(replies):
        so_far = [_identity(next(filter(None, reversed(calls)))) for calls in matched]
        matcher = SequenceMatcher(None, so_far, [_identity(call) for call in reply.calls])
        matched = [
            [*(earlier or [None] * side), call]
            for _, old_start, old_end, new_start, new_end in matcher.get_opcodes()
            for earlier, call in zip_longest(matched[old_start:old_end], reply.calls[new_start:new_end])
        ]
    return matched


def _identity(call: ReplyCall) -> tuple[str, str]:
    return call.name, jsontext.canonical(call.arguments)


def field_rows(changes: Sequence[FieldChange]) -> list[Row]:
    return [Row(each.path.removeprefix("choices[0]."), (each.before or "", each.after or "")) for each in changes]


def event_rows(change: Change) -> list[Row]:
    """What the client got for one upstream event, in the order in which it got it."""
    rows = [Row("dropped", (_brief(change.before), ""))] if change.before and change.edited is None else []
    for position, event in enumerate(change.after):
        rows += _edit_rows(change, event) if position == change.edited else [Row("added", ("", _brief(event)))]
    if len(rows) > _MOST_ROWS:
        rest = f"⋯ {counted(len(rows) - _MOST_ROWS, 'more change')}"
        return [*rows[:_MOST_ROWS], Row("", (rest, rest))]
    return rows


def _edit_rows(change: Change, edited: str) -> Iterator[Row]:
    framing = Row("framing", (_framing(change.before), _framing(edited)))
    if framing.differs:
        yield framing
    elif not change.fields:
        yield Row("unchanged", (_brief(change.before),) * 2)
    yield from field_rows(change.fields)


def _framing(event: str) -> str:
    """What stands round an event's JSON, with its line ends spelt out."""
    start, end = event.find("{"), event.rfind("}")
    frame = f"{event[:start]}{{…}}{event[end + 1 :]}" if 0 <= start < end else event
    return frame.replace("\n", "\\n")


def _brief(event: str) -> str:
    """An event on one line, without its framing and its envelope."""
    if (fields := reading.payload(event.encode(errors="replace"))) is None:
        return event.strip().replace("\n", "\\n") or _framing(event)
    return jsontext.dumps({key: value for key, value in fields.items() if key not in _ENVELOPE})

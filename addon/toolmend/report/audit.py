"""Looks for damage done by the proxy, in the captured bytes of both sides.

The normalizer's findings only say which differences are allowed. Whether there are others is worked
out here in three ways: event by event, from the two reassembled replies, and by checking what the
client got as if an upstream had sent it.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import reduce
from operator import or_
from typing import Any

from .. import jsontext
from ..protocols.model import Reply
from ..rules import Alters, Grade, Rule
from .diff import Alignment
from .record import Record, repair
from .verdict import faults

_NOT_WORDS = re.compile(r"\\+(?:u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|[nrtbf])|&#?\w+;|(?<=\d)\.0+\b|[^A-Za-z0-9]")


@dataclass(frozen=True)
class Audit:
    unexplained: list[str] = field(default_factory=list)
    lingering: list[Rule] = field(default_factory=list)  # Faults that were to be repaired, and are still there.


def audit(record: Record, alignment: Alignment) -> Audit:
    if record.observed or record.running or record.cropped or record.client == record.upstream:
        return Audit()
    allowed = reduce(or_, (rule.value.alters for rule in record.rules), Alters.NOTHING)
    again = _faults_in_client_side(record)
    if any(str(rule).startswith("markup-") for rule in record.rules):
        # Taking markup out can uncover text that was not to be searched, such as a channel's body.
        again = [rule for rule in again if not str(rule).startswith("markup-")]
    repairable = [rule for rule in again if rule.value.grade is not Grade.REPORT_ONLY]
    new = [rule for rule in (repairable if Alters.REST in allowed else again) if rule not in record.rules]
    differences = list(_differences(record.upstream_reply, record.client_reply, allowed))
    if differences and Alters.REST in allowed:
        differences = list(_differences(_reply_until_stop(record, alignment), record.client_reply, allowed))
    problems = [
        *_stray_events(alignment, allowed),
        *differences,
        *(f"The client's side has a fault that the upstream's lacks: {rule}." for rule in new),
    ]
    return Audit(problems, [rule for rule in repairable if rule in record.rules])


def _faults_in_client_side(record: Record) -> list[Rule]:
    normalizer = record.normalizer()
    repair(normalizer, record.client)
    if not record.unfinished:
        normalizer.close()
    return faults(dict.fromkeys(finding.rule for finding in normalizer.findings))


def _reply_until_stop(record: Record, alignment: Alignment) -> Reply:
    """The upstream's reply as far as it was read. A later copy of a text may contradict what came before."""
    last = max((step.number for step in alignment.steps if step.after), default=0)
    return record.protocol.read_reply(b"".join(step.before for step in alignment.steps[: last + 1]))


def _stray_events(alignment: Alignment, allowed: Alters) -> Iterator[str]:
    strays = [
        step.number
        for step in alignment.steps
        if step.changed and not step.rules and (step.after or Alters.REST not in allowed)
    ]
    if strays:
        yield f"No rule explains the change to {len(strays)} of the events, first to event {strays[0]}."


def _differences(before: Reply, after: Reply, allowed: Alters) -> Iterator[str]:
    stops_early = Alters.REST in allowed
    for name, sent, got in (("text", before.text, after.text), ("reasoning", before.reasoning, after.reasoning)):
        if Alters.TEXT not in allowed and got != sent and not (stops_early and sent.startswith(got)):
            yield f"The {name} differs."
    if Alters.FINISH not in allowed and before.finish != after.finish:
        yield "The finish differs."
    if Alters.USAGE not in allowed and before.usage != after.usage:
        yield "The usage differs."
    if Alters.SOURCE in allowed or stops_early:
        return
    if Alters.GROUPING not in allowed:
        yield from _call_differences(before, after, allowed)
    elif Alters.ADDS_CALLS not in allowed and _letters(after) - _letters(before):
        yield "The calls hold arguments that the upstream did not send."


def _letters(reply: Reply) -> Counter[str]:
    """What no regrouping of fragments can add to."""
    return Counter(filter(str.isalpha, _words("".join(call.arguments for call in reply.calls))))


def _call_differences(before: Reply, after: Reply, allowed: Alters) -> Iterator[str]:
    more = len(after.calls) - len(before.calls)
    if more and (Alters.ADDS_CALLS if more > 0 else Alters.DROPS_CALLS) not in allowed:
        yield f"The upstream sent {len(before.calls)} calls, and the client got {len(after.calls)}."
    headers = [[(call.id, call.name) for call in reply.calls] for reply in (before, after)]
    if not more and Alters.HEADERS not in allowed and headers[0] != headers[1]:
        yield "The ids or names of the calls differ."
    sent = [jsontext.canonical(call.arguments) for call in before.calls]
    for position, call in enumerate(after.calls):
        intact = jsontext.canonical(call.arguments) in (sent if more else sent[position : position + 1])
        if not intact and not _could_come_from(call.arguments, before, allowed):
            yield f"The arguments of call {position} ({call.name}) differ."


def _could_come_from(arguments: str, before: Reply, allowed: Alters) -> bool:
    """Whether the words of respelled or recovered arguments stand, in order, in what the upstream sent."""
    if not allowed & (Alters.ARGUMENTS | Alters.ADDS_CALLS):
        return False
    native = _words("".join(call.arguments for call in before.calls))
    if _words(arguments) in native:
        return True
    # A number may have been rewritten, and markup has tags between its values. Strings stay whole in both.
    source = native + _words(before.reasoning + before.text) if Alters.ADDS_CALLS in allowed else native
    values = jsontext.object_in(arguments)
    renumbered = re.search(r"\d[eE.][+-]?\d", "".join(call.arguments for call in before.calls))
    flexible = Alters.ADDS_CALLS in allowed or bool(renumbered)
    return flexible and all(_words(text) in source for text in _strings(arguments if values is None else values))


def _words(text: str) -> str:
    """The letters and digits of a text, which no way of quoting or escaping it changes."""
    return _NOT_WORDS.sub("", text).lower().replace("none", "null")


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from _strings(child)

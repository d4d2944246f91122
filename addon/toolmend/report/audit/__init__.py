"""Looks for damage done by the proxy, in the recorded bytes of both sides.

The findings only say which kinds of difference are allowed. Whether there are others is worked out here in
three ways: event by event, from the reassembled replies, and by checking what the client got as if an
upstream had sent it.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import reduce
from operator import or_

from ...protocols.model import Request
from ...rules import Alters, Grade, Rule
from ..diff.events import Alignment
from ..record import Record, Try, repair
from ..verdict import faults
from . import text
from .calls import CallAudit
from .evidence import Evidence, leaves, unescaped

_WORD = re.compile(r"[^\W\d_]{2,}")


@dataclass(frozen=True)
class Audit:
    unexplained: list[str] = field(default_factory=list)
    lingering: list[Rule] = field(default_factory=list)  # Faults that were to be repaired, and are still there.


def audit(record: Record, alignment: Alignment) -> Audit:
    if record.observed or record.running or record.cropped or record.client == record.upstream:
        return Audit()
    used = [record.sent, *filter(None, [record.continuation])]
    rules = {rule for each in used for rule in each.rules} | ({Rule.ASKED_AGAIN} if record.continuation else set())
    allowed = _alters(rules) | (Alters.FAILURE if record.unfinished else Alters.NOTHING)
    evidence = [Evidence(record, each.reply) for each in used]

    again = _faults_in_client_side(record, rules)
    repairable = [rule for rule in again if rule.value.grade is not Grade.REPORT_ONLY]
    new = [rule for rule in (repairable if Alters.REST in allowed else again) if rule not in rules]
    lingering = [rule for rule in repairable if rule in rules]
    problems = [
        *_stray_events(alignment, allowed),
        *_differences(record, used[-1], evidence, allowed),
        *(_words_in_other_copies(Evidence(record, record.client), evidence) if lingering else ()),
        *(f"The client's side has a fault that the upstream's lacks: {rule}." for rule in new),
    ]
    return Audit(problems, lingering)


def _alters(rules: set[Rule]) -> Alters:
    return reduce(or_, (rule.value.alters for rule in rules), Alters.NOTHING)


def _faults_in_client_side(record: Record, rules: set[Rule]) -> list[Rule]:
    normalizer = record.normalizer()
    repair(normalizer, record.condensed(record.client))
    if not record.unfinished:
        normalizer.close()
    found = faults(dict.fromkeys(finding.rule for finding in normalizer.findings))
    if record.client_reply.error:  # Where usage belongs is judged by the finish, and an error took its place.
        found = [rule for rule in found if rule is not Rule.USAGE_SHAPE]
    if any(map(is_about_markup, rules)):
        # Taking markup out can uncover text that was not to be searched, such as a channel's body.
        return [rule for rule in found if not is_about_markup(rule)]
    return found


def is_about_markup(rule: Rule) -> bool:
    return str(rule).startswith("markup-")


def _stray_events(alignment: Alignment, allowed: Alters) -> Iterator[str]:
    strays = [
        step.number for step in alignment.changed if not step.rules and (step.after or Alters.REST not in allowed)
    ]
    if strays:
        yield f"No rule explains the change to {len(strays)} of the events, first to event {strays[0]}."


def _differences(record: Record, last: Try, evidence: list[Evidence], allowed: Alters) -> Iterator[str]:
    sent, got = evidence[-1].reply, record.client_reply

    def is_stated(values: Iterable[object]) -> bool:
        """Of two endings, a plain reader takes the last, and toolmend the first."""
        return Alters.SOURCE in allowed and all(str(value).encode(errors="replace") in last.reply for value in values)

    yield from text.differences(evidence, got, allowed)
    if Alters.FINISH not in allowed and sent.finish != got.finish and not is_stated([got.finish]):
        yield "The finish differs."
    if Alters.USAGE not in allowed and sent.usage != got.usage and not is_stated(leaves(got.usage)):
        yield "The usage differs."
    if record.continuation:  # Only its calls may reach the client, and only its own rules excuse a change to them.
        allowed = _alters(set(last.rules) - {Rule.ASKED_AGAIN}) | Alters.HEADERS
        allowed |= Alters.FAILURE if record.unfinished else Alters.NOTHING
    asked = record.request if last.request is None else record.protocol.parse_request(last.request) or Request()
    yield from CallAudit(evidence[-1], allowed, record.request.context, asked.context).differences(got)


def _words_in_other_copies(client: Evidence, tries: list[Evidence]) -> Iterator[str]:
    """A client's side that is still faulty may state a thing twice, and a plain reader shows only one of them."""
    stated = " ".join(unescaped(each) for one in tries for each in (*one.texts, *one.arguments, *one.names)).casefold()
    got = client.reply
    shown = " ".join([got.text, got.reasoning, got.error, *(call.name + call.arguments for call in got.calls)])
    known = stated + unescaped(shown).casefold()
    for statement in () if got.error else client.strings:
        if any(word not in known for word in set(_WORD.findall(unescaped(statement).casefold()))):
            yield "One of the client's events holds words that the upstream did not send."
            return

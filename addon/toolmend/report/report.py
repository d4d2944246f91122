"""The one report that every rendering shows."""

from collections.abc import Iterator
from dataclasses import dataclass

from ..protocols.model import Reply
from ..rules import Alters, Rule
from .audit import audit
from .diff.events import Alignment, Change, Fold, align, fold
from .examine import with_repair_shown
from .gateway import Blame, blame
from .reading import payload
from .record import Record
from .verdict import Verdict, by_urgency, verdict_of

_SHOWN_HOLDS = 3
_NOTICEABLE = 0.001


@dataclass(frozen=True)
class RuleCount:
    rule: Rule
    count: int
    source: str  # Who is at fault: upstream, provider, gateway, client, proxy or nobody.
    details: list[str]


@dataclass(frozen=True)
class Hold:
    what: str
    event: int
    seconds: float


@dataclass(frozen=True)
class Report:
    verdict: Verdict
    url: str
    model: str
    protocol: str
    problems: list[str]  # What the proxy or the gateway did that no rule covers.
    caveats: list[str]
    rules: list[RuleCount]
    upstream: Reply
    client: Reply
    changes: list[Change | Fold]
    first_token: float | None
    total: float | None
    holds: list[Hold]
    gateway: Blame | None

    @property
    def headline(self) -> str:
        return f"{self.verdict.value} ({self.gateway.summary})" if self.gateway else self.verdict.value


def build(record: Record) -> Report:
    record = with_repair_shown(record)
    alignment = align(record)
    audited = audit(record, alignment)
    gateway = blame(record) if record.via_gateway and not record.running else None
    verdict = verdict_of(record, lingering=bool(audited.lingering), unexplained=bool(audited.unexplained))
    if gateway and gateway.damage and verdict is not Verdict.PROXY:
        verdict = Verdict.NOT_REPAIRED
    stops_early = record.unfinished or any(Alters.REST in rule.value.alters for rule in record.rules)
    holds = sorted((hold for hold in record.sent.timing.holds if hold[1] >= _NOTICEABLE), key=lambda hold: -hold[1])
    return Report(
        verdict,
        record.url,
        record.request.model,
        record.protocol.name,
        problems=[*audited.unexplained, *(gateway.damage if gateway else ())],
        caveats=[*_caveats(record, gateway), *(f"The client's side still has {rule}." for rule in audited.lingering)],
        rules=_count_rules(record, gateway),
        upstream=record.upstream_reply,
        client=record.client_reply,
        changes=fold(alignment, stops_early=stops_early),
        first_token=_first_token(record, alignment),
        total=record.tries[-1].timing.ended,
        holds=[Hold(_held(record, alignment, event), event, seconds) for event, seconds in holds[:_SHOWN_HOLDS]],
        gateway=gateway,
    )


def _count_rules(record: Record, gateway: Blame | None) -> list[RuleCount]:
    counts = []
    for rule in by_urgency(record.rules):
        findings = [finding for finding in record.findings if finding.rule is rule]
        events = {number for finding in findings for number in finding.events}
        source = (gateway and gateway.source_of(rule)) or rule.value.party.value
        counts.append(
            RuleCount(rule, len(events) or 1, source, [finding.detail for finding in findings if finding.detail])
        )
    return counts


def _caveats(record: Record, gateway: Blame | None) -> Iterator[str]:
    yield from record.remarks
    if record.observed:
        yield "Only observed: the client got the upstream's bytes. The diff shows what a repair would send."
    if record.cropped:
        yield "The reply was past the capture limit. All of it was repaired, but only its start was recorded."
    if not record.request.body:
        yield "The request is not known, so leaked calls and argument types were not repaired. Use --request."
    if gateway and gateway.doubt:
        yield gateway.doubt
    if gateway and gateway.absorbed:
        yield f"The provider also sent {', '.join(map(str, gateway.absorbed))}, which the gateway did not pass on."


def _first_token(record: Record, alignment: Alignment) -> float | None:
    """When the first event with text, reasoning or a call came from the upstream."""
    protocol, read = record.protocol, 0
    for events, seconds in record.sent.timing.arrivals:
        for event in alignment.events[read:events]:
            reply = protocol.summarize(protocol.assemble([payload(event) or {}]))
            if reply.text or reply.reasoning or reply.calls:
                return seconds
        read = events
    return None


def _held(record: Record, alignment: Alignment, event: int) -> str:
    raw = b"".join(alignment.events[event : event + 1])
    if any(mark in raw for mark in record.protocol.call_marks):
        return "a tool call"
    return "the finish" if any(mark in raw for mark in record.protocol.ending_marks) else "text that could be a call"

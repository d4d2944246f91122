"""The one report that every rendering shows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from ..jsontext import Json
from ..protocols.model import Reply
from ..rules import Alters, Grade, Party, Rule
from . import posting, reading
from .audit import audit, is_about_markup
from .diff.events import Alignment, Change, Fold, align, fold, text_of
from .examine import with_repair_shown
from .gateway import Blame, blame
from .record import Record, Try
from .summary import Summary, summarize
from .tries import TryReport, report_on_tries
from .verdict import Verdict, by_urgency, verdict_of

_SHOWN_HOLDS = 3
_NOTICEABLE_SECONDS = 0.001
_QUOTED_FIRST, _QUOTED_LAST = 5, 2
_SHOWN_TOOLS = 5


@dataclass(frozen=True)
class RuleCount:
    rule: Rule
    count: int
    source: str  # Who is at fault: upstream, provider, gateway, request, proxy or nobody.
    details: list[str]
    quotes: dict[int, str]  # Some of the upstream's events that hold the fault, by number.
    try_number: int  # Of the try that those are from.


@dataclass(frozen=True)
class Hold:
    what: str
    event: int
    seconds: float


@dataclass(frozen=True)
class Report:
    verdict: Verdict
    meaning: str
    url: str
    model: str
    protocol: str
    observed: bool  # Then `client` and `changes` are what a repair would have sent.
    problems: list[str]  # What the proxy or the gateway did that no rule covers.
    caveats: list[str]
    rules: list[RuleCount]
    upstream: Reply  # Of the try that the client's reply was made from.
    client: Reply
    changes: list[Change | Fold]
    tries: list[TryReport]
    settings: Json  # The request, less its conversation and tools.
    tools: Json  # The schemas of the tools that the reply names.
    other_tools: list[str]
    first_token: float | None
    total: float | None
    holds: list[Hold]
    gateway: Blame | None
    summary: Summary

    @property
    def headline(self) -> str:
        return f"{self.verdict.value} ({self.gateway.summary})" if self.gateway else self.verdict.value


def build(record: Record, *, with_prompt: bool = False) -> Report:
    """Only `with_prompt` may the report quote the conversation, where a fix changed it or an error quotes it."""
    shown = with_repair_shown(record)
    alignment = align(shown)
    audited = audit(shown, alignment)
    gateway = blame(shown) if record.via_gateway and not record.running else None
    verdict = verdict_of(record, lingering=bool(audited.lingering), unexplained=bool(audited.unexplained))
    if gateway and gateway.damage and verdict is not Verdict.PROXY:
        verdict = Verdict.NOT_REPAIRED

    tries = report_on_tries(shown, with_prompt=with_prompt)
    upstream = next(each.reply for each, attempt in zip(tries, record.tries, strict=True) if attempt is record.sent)
    is_untouched = shown.client == shown.upstream
    client = upstream if is_untouched else shown.client_reply
    if client.error and not (with_prompt or is_untouched):
        client = replace(client, error=posting.without_quotations(client.error, record.request.body))
    stops_early = record.unfinished or any(Alters.REST in rule.value.alters for rule in record.rules)
    tools, other_tools = _tools(record, [client, *(each.reply for each in tries)])
    summary = summarize(
        record, record.request.model, [call.name for call in client.calls if client.finish and not client.error]
    )
    report = Report(
        verdict,
        _meaning(verdict, shown, gateway),
        record.url,
        record.request.model,
        record.protocol.name,
        record.observed,
        problems=[*audited.unexplained, *(gateway.damage if gateway else ())],
        caveats=[*_caveats(record, gateway), *(f"The client's side still has {rule}." for rule in audited.lingering)],
        rules=[_count(rule, shown, alignment, gateway) for rule in by_urgency(record.rules)],
        upstream=upstream,
        client=client,
        changes=[] if record.status >= 300 and is_untouched else fold(alignment, stops_early=stops_early),
        tries=tries,
        settings=posting.settings_of(record.request.body),
        tools=tools,
        other_tools=other_tools,
        first_token=_first_token(record, alignment),
        total=summary.seconds,
        holds=[] if record.observed else _holds(record, alignment),
        gateway=gateway,
        summary=replace(summary, verdict=verdict, culprit=gateway.culprit if gateway else ""),
    )
    report = posting.rewritten(report, record.hide_keys)
    return report if with_prompt else posting.rewritten(report, posting.without_echo)


def _meaning(verdict: Verdict, record: Record, gateway: Blame | None) -> str:
    if verdict is Verdict.NOT_REPAIRED and gateway and gateway.damage:
        return "The gateway changed what the provider sent, and no repair can bring that back."
    if verdict is Verdict.NOT_REPAIRED and record.observed:
        return "A fault came from the upstream, and was only observed."
    if verdict is Verdict.REPAIRED and record.continuation:
        return "The upstream's turn failed, and asking again cured it. What the client got is valid."
    if verdict is Verdict.CLEAN and record.client != record.upstream and not record.observed:
        return "The upstream's reply was valid. toolmend edited it all the same, as the notes below say."
    if verdict is Verdict.CLEAN and record.sent.note:
        return "The upstream's reply was valid. The turn before it had failed, so toolmend added a note to the request."
    return verdict.meaning


def _caveats(record: Record, gateway: Blame | None) -> Iterator[str]:
    yield from record.remarks
    if record.observed:
        yield "Only observed: the client got the upstream's bytes, with nothing held or changed."
    if _ends_by_a_break(record):
        yield "The call had begun to reach the client, so toolmend broke the connection, which makes agents ask again."
    if record.cropped:
        yield "The reply was past the capture limit. All of it was repaired, but only its start was recorded."
    if not record.request.body:
        yield "The request is not known, so leaked calls and argument types were not repaired. Use --request."
    if gateway and gateway.doubt:
        yield gateway.doubt
    if gateway and gateway.absorbed:
        yield f"The provider also sent {', '.join(map(str, gateway.absorbed))}, which the gateway did not pass on."


def _ends_by_a_break(record: Record) -> bool:
    got = record.client_reply
    is_cut = bool(got.calls) and not (got.finish or got.error)
    return is_cut and not (record.unfinished or record.observed) and Rule.PROXY_ERROR not in record.rules


def _count(rule: Rule, record: Record, alignment: Alignment, gateway: Blame | None) -> RuleCount:
    try_number, attempt = next((number, each) for number, each in enumerate(record.tries, 1) if rule in each.rules)
    numbers = sorted({number for finding in attempt.findings if finding.rule is rule for number in finding.events})
    details = dict.fromkeys(finding.detail for finding in record.findings if finding.rule is rule and finding.detail)
    source = (gateway and gateway.source_of(rule)) or rule.value.party.value
    quotes = {}
    if rule.value.party is Party.UPSTREAM and attempt.status < 300:
        quotes = _quotes(rule, numbers, record, attempt, alignment)
    return RuleCount(rule, len(numbers) or 1, source, list(details), quotes, try_number)


def _quotes(rule: Rule, numbers: list[int], record: Record, attempt: Try, alignment: Alignment) -> dict[int, str]:
    """The first and the last events with a fault. One that no event holds shows in how the reply ends."""
    events = alignment.events if attempt is record.sent else reading.split(record.protocol, attempt.reply)
    numbers = [number for number in numbers if number < len(events)] or list(range(len(events))[-1:])
    if numbers and rule.value.grade is Grade.REPORT_ONLY:  # It is found after the events that hold it.
        numbers = sorted({*numbers, *range(numbers[-1])[-_QUOTED_FIRST:]})
    numbers = sorted({*numbers[:_QUOTED_FIRST], *numbers[-_QUOTED_LAST - _QUOTED_FIRST :]})
    if is_about_markup(rule):  # A leak is found at the finish, but it stands in the text.
        numbers = [number for number in numbers if _has_text(record, events[number])] or numbers
    numbers = sorted({*numbers[:_QUOTED_FIRST], *numbers[-_QUOTED_LAST:]})
    return {number: text_of(events[number]) for number in numbers}


def _has_text(record: Record, event: bytes) -> bool:
    reply = reading.read_event(record.protocol, event)
    return bool(reply.text or reply.reasoning) and not reply.finish


def _tools(record: Record, replies: list[Reply]) -> tuple[Json, list[str]]:
    """The schemas of the tools that a reply names, or else of the first few, and the names of the rest."""
    offered = record.request.context.tools
    called = {call.name.rpartition(".")[2] for reply in replies for call in reply.calls}
    text = "".join(reply.text + reply.reasoning + reply.error for reply in replies)
    named = [tool for tool in offered if tool.name in called] or [tool for tool in offered if tool.name in text]
    shown = {tool.name: posting.without_descriptions(tool.parameters) for tool in (named or offered)[:_SHOWN_TOOLS]}
    return shown, [tool.name for tool in offered if tool.name not in shown]


def _first_token(record: Record, alignment: Alignment) -> float | None:
    """When the first event with text, reasoning or a call came from the upstream."""
    read = 0
    for events, seconds in record.sent.timing.arrivals:
        for event in alignment.events[read:events]:
            reply = reading.read_event(record.protocol, event)
            if reply.text or reply.reasoning or reply.calls:
                return seconds
        read = events
    return None


def _holds(record: Record, alignment: Alignment) -> list[Hold]:
    longest = sorted(record.sent.timing.holds, key=lambda hold: -hold[1])[:_SHOWN_HOLDS]
    return [
        Hold(_what_is_held(record, b"".join(alignment.events[event : event + 1])), event, seconds)
        for event, seconds in longest
        if seconds >= _NOTICEABLE_SECONDS
    ]


def _what_is_held(record: Record, event: bytes) -> str:
    if any(mark in event for mark in record.protocol.call_marks):
        return "a tool call"
    return "the finish" if any(mark in event for mark in record.protocol.ending_marks) else "text that could be a call"

"""Makes the record of a reply that never passed through the proxy."""

from dataclasses import replace

from .. import limits
from ..context import RequestContext, Tool
from ..findings import Finding
from ..markup import Recovery
from ..normalizer import Normalizer
from ..protocols import Protocol
from ..protocols.model import Reply
from ..rules import Rule
from .record import Record, Try, repair, status_finding


def examine(protocol: Protocol, upstream: bytes, request_body: bytes = b"", status: int = 200, url: str = "") -> Record:
    """Repair a whole captured reply, as the proxy would have."""
    request = protocol.parse_request(request_body)
    normalizer = Normalizer(request, protocol=protocol.name)
    if status >= 300:
        return Record(protocol, request_body, upstream, [Try(upstream, [status_finding(status)], status)], url=url)
    client = repair(normalizer, upstream) + normalizer.close()
    findings = normalizer.findings
    if request is None and _holds_markup(protocol.read_reply(upstream)):
        findings = [Finding(Rule.MARKUP_UNDECLARED, "The request is not known, so neither are its tools."), *findings]
    return Record(protocol, request_body, client, [Try(upstream, findings, status)], normalizer.origins, url)


def with_repair_shown(record: Record) -> Record:
    """For a turn that was only observed, the client's side becomes what a repair would have sent."""
    if not record.observed or record.status >= 300:
        return record
    normalizer = record.normalizer()
    client = repair(normalizer, record.upstream) + (b"" if record.unfinished else normalizer.close())
    return replace(record, client=client, origins=normalizer.origins)


def _holds_markup(reply: Reply) -> bool:
    recovery = Recovery(RequestContext([Tool("")]), lambda rule: True)
    try:
        recovery.reasoning("" if reply.text.strip() else reply.reasoning)
        recovery.content(reply.text)
        refusals = recovery.finish(whole=True, native=()).refusals
    except limits.LimitError:  # Only markup nests or repeats.
        return True
    return not reply.calls and any(refusal.rule is Rule.MARKUP_UNDECLARED for refusal in refusals)

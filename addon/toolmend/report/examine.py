"""Makes the record of a reply that never passed through the proxy."""

from .. import limits
from ..context import RequestContext, Tool
from ..findings import Finding
from ..markup import Recovery
from ..normalizer import Normalizer
from ..protocols import Protocol
from ..protocols.model import Reply
from ..rules import Rule
from .record import Record, repair


def examine(protocol: Protocol, upstream: bytes, request_body: bytes = b"", status: int = 200, url: str = "") -> Record:
    """Repair a whole captured reply, as the proxy would have."""
    request = protocol.parse_request(request_body)
    normalizer = Normalizer(request, protocol=protocol.name)
    client, notes = upstream, [(Rule.HTTP_ERROR, f"status {status}")]
    if status < 300:
        client = repair(normalizer, upstream) + normalizer.close()
        unchecked = request is None and _holds_markup(protocol.read_reply(upstream))
        notes = [(Rule.MARKUP_UNDECLARED, "The request is not known, so neither are its tools.")] * unchecked
    findings = [*(Finding(rule, detail) for rule, detail in notes), *normalizer.findings]
    return Record(protocol, request_body, upstream, client, findings, normalizer.origins, url, status)


def _holds_markup(reply: Reply) -> bool:
    recovery = Recovery(RequestContext([Tool("")]), lambda rule: True)
    try:
        recovery.reasoning("" if reply.text.strip() else reply.reasoning)
        recovery.content(reply.text)
        refusals = recovery.finish(whole=True, native=()).refusals
    except limits.LimitError:  # Only markup nests or repeats.
        return True
    return not reply.calls and any(refusal.rule is Rule.MARKUP_UNDECLARED for refusal in refusals)

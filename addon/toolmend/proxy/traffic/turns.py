"""Carries reasoning and signatures from a chat reply to the requests that follow it."""

import logging
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from mitmproxy import http

from ... import jsontext
from ...findings import Finding
from ...protocols.chat.codec import ChatCodec
from ...protocols.chat.round_trip import Edit, Memory, Scope
from ...report.wording import printable
from ...rules import Rule
from .handled import HandledFlow

_LISTED = 6

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Pending:
    scope: Scope
    edits: list[Edit]
    codec: ChatCodec


class Turns:
    def __init__(self) -> None:
        self._memory = Memory()
        self._pending: WeakKeyDictionary[http.HTTPFlow, _Pending] = WeakKeyDictionary()

    def restore(self, flow: http.HTTPFlow, handled: HandledFlow, credential: bytes) -> None:
        exchange = handled.exchange
        if not isinstance(codec := exchange.lead.normalizer.codec, ChatCodec):
            return
        # A quick client asks again as soon as it has read the ending, which may be before that flow ends.
        for ended in [other for other, pending in self._pending.items() if pending.codec.ended]:
            self.remember(ended)
        scope = Scope(handled.url, credential + exchange.request.model.encode(errors="replace"))
        allowed = str(Rule.REASONING_DROPPED) not in exchange.policy.disabled
        edits = self._memory.restore(scope, exchange.request, allowed=allowed)
        self._pending[flow] = _Pending(scope, edits, codec)
        if edits:
            exchange.lead.body = jsontext.to_bytes(exchange.request.body)
        for rule in dict.fromkeys(edit.rule for edit in edits):
            places = [f"{edit.field} in messages[{edit.message}]" for edit in edits if edit.rule is rule]
            earlier = f"{len(places) - _LISTED} earlier fields, " if len(places) > _LISTED else ""
            verb = "Put back" if rule is Rule.REASONING_DROPPED else "Took out"
            exchange.lead.notes.append(Finding(rule, f"{verb} {earlier}{', '.join(places[-_LISTED:])}."))

    def finish(self, flow: http.HTTPFlow, handled: HandledFlow) -> None:
        self._learn_refusal(flow, handled)
        self.remember(flow)

    def _learn_refusal(self, flow: http.HTTPFlow, handled: HandledFlow) -> None:
        exchange = handled.exchange
        if flow not in self._pending or not flow.response or exchange.lead.head.status not in (400, 422):
            return
        pending, model = self._pending[flow], exchange.request.model
        complaint = flow.response.get_text(strict=False) or ""
        for field in self._memory.learn_refusal(pending.scope, model, pending.edits, complaint):
            message = printable(f"{handled.url} refused {field} for {model[:80]}; it is no longer restored there.")
            exchange.lead.notes.append(Finding(Rule.RESTORE_REFUSED, message))
            logger.warning("toolmend: %s", message)

    def remember(self, flow: http.HTTPFlow) -> None:
        if pending := self._pending.pop(flow, None):
            self._memory.remember(pending.scope, pending.codec)

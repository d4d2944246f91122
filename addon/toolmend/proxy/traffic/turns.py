"""Carries reasoning and signatures from a chat reply to the requests that follow it."""

import logging
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from mitmproxy import http

from ... import jsontext
from ...protocols.chat.codec import ChatCodec
from ...protocols.chat.round_trip import Edit, Memory, Scope
from ...report.wording import printable
from ...rules import Rule
from ..keys import credential_of
from .exchange import Exchange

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

    def restore(self, flow: http.HTTPFlow, exchange: Exchange) -> None:
        if not isinstance(codec := exchange.normalizer.codec, ChatCodec):
            return
        # A quick client asks again as soon as it has read the ending, which may be before that flow ends.
        for ended in [other for other, pending in self._pending.items() if pending.codec.ended]:
            self.remember(ended)
        scope = Scope(exchange.url, credential_of(flow.request))
        allowed = str(Rule.REASONING_DROPPED) not in exchange.settings.disabled
        edits = self._memory.restore(scope, exchange.request, allowed=allowed)
        self._pending[flow] = _Pending(scope, edits, codec)
        if edits:
            flow.request.content = exchange.request_body = jsontext.to_bytes(exchange.request.body)
        for rule in dict.fromkeys(edit.rule for edit in edits):
            places = [f"{edit.field} in messages[{edit.message}]" for edit in edits if edit.rule is rule]
            earlier = f"{len(places) - _LISTED} earlier fields, " if len(places) > _LISTED else ""
            verb = "Put back" if rule is Rule.REASONING_DROPPED else "Took out"
            exchange.note(rule, f"{verb} {earlier}{', '.join(places[-_LISTED:])}.")

    def learn_refusal(self, flow: http.HTTPFlow, exchange: Exchange) -> None:
        if flow not in self._pending or not flow.response or exchange.status not in (400, 422):
            return
        pending, model = self._pending[flow], exchange.request.model
        complaint = flow.response.get_text(strict=False) or ""
        for field in self._memory.learn_refusal(pending.scope, model, pending.edits, complaint):
            message = printable(f"{exchange.url} refused {field} for {model[:80]}; it is no longer restored there.")
            exchange.note(Rule.RESTORE_REFUSED, message)
            logger.warning("toolmend: %s", message)

    def remember(self, flow: http.HTTPFlow) -> None:
        if pending := self._pending.pop(flow, None):
            self._memory.remember(pending.scope, pending.codec)

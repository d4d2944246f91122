"""The addon that gives each model request an exchange, and keeps its record on the flow."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

from mitmproxy import http, version

from ... import markup, protocols
from ...exchange.exchange import Exchange
from ...exchange.policy import Policy
from ...exchange.requester import Learnt
from ...exchange.requests import Scope
from ...exchange.steps import Answer, Open
from ...report.record import Record
from ...report.wording import printable
from .. import compat, keys
from ..flows import body_of, public_url
from ..options import Options
from ..saving import saved
from . import messages, pairing, unhandled
from .collector import FlowCollector
from .handled import HandledFlow

_QUICKLY_UNPACKED = 1 << 21  # Bytes. Unpacking a longer recording on the event loop would stall other streams.
_SUPPLY_A_KEY = (
    "This Replay was sent without {}, which is masked in the flow. To supply a key, edit the request, or start with "
    "--modify-headers '/~q/Authorization/Bearer KEY'."
)

logger = logging.getLogger(__name__)


class Repair:
    name = "toolmend"

    def __init__(self, options: Options) -> None:
        self.active: WeakKeyDictionary[http.HTTPFlow, HandledFlow] = WeakKeyDictionary()
        self._options = options
        self._learnt = Learnt()
        self._collector = FlowCollector()
        self._restore_stream: Callable[[], None] = lambda: None

    def load(self, loader: object) -> None:
        if missing := compat.missing():
            logger.error(  # This stops start-up.
                "toolmend cannot run on mitmproxy %s, which lacks %s. Upgrade toolmend, or install mitmproxy 12.3.",
                version.VERSION,
                ", ".join(missing),
            )
            return
        from .stream import ModelStream

        ModelStream.begin = self._begin
        self._restore_stream = compat.replace_stream(ModelStream)
        markup.compile_all()
        self._collector.start()

    def done(self) -> None:
        self._restore_stream()

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        compat.edit_saved_state(flow, self._state_to_save)
        if flow.live and flow.is_replay == "request":
            saved.forget(flow)
        settings = self._options.current
        if flow.live and settings.refuse_websockets and not settings.policy.observe and self._is_wanted(flow):
            unhandled.refuse_websocket(flow)

    def responseheaders(self, flow: http.HTTPFlow) -> None:
        assert flow.response
        if flow.response.raw_content is None and flow not in self.active:
            may_stream = messages.is_endless(flow.response) or unhandled.other_protocol(flow.request) is not None
            flow.response.stream = flow.response.stream or may_stream
        elif flow not in self.active and (flow.live or not saved.has(flow)):
            self._repair_at_once(flow, flow.response)

    async def response(self, flow: http.HTTPFlow) -> None:
        if flow.error and not flow.live:  # A saved flow that died gets both hooks.
            return
        if (handled := self.active.get(flow)) is None:
            saved.reopen(flow)
            return
        is_long = handled.size > _QUICKLY_UNPACKED
        self._finish(flow, handled, await asyncio.to_thread(handled.record) if is_long else handled.record())
        if handled.via_gateway:
            await asyncio.to_thread(saved.audit, flow)

    def error(self, flow: http.HTTPFlow) -> None:
        assert flow.error
        if (handled := self.active.get(flow)) is None:
            saved.reopen(flow)
            return
        handled.exchange.abandon(flow.error.msg)
        self._finish(flow, handled, handled.record())
        if handled.via_gateway:
            saved.audit(flow)

    def _begin(self, flow: http.HTTPFlow, request: http.Request) -> Exchange | None:
        """`request` is the copy that will be sent, and has its real secrets."""
        dropped = keys.drop_masks(request) if flow.is_replay == "request" else []
        if advice := _SUPPLY_A_KEY.format(printable(" and ".join(dropped))) if dropped else "":
            logger.warning("toolmend: %s", advice)
        policy, is_signed = self._options.current.policy, messages.is_signed(request)
        if (exchange := self._handle(flow, request, policy.with_no_rewriting() if is_signed else policy)) is None:
            return None
        self.active[flow].advice = advice
        if not exchange.policy.observe and not is_signed:
            messages.ask_for_plain_reply(request)
        return exchange

    def _is_wanted(self, flow: http.HTTPFlow) -> bool:
        wanted = self._options.current.filter
        return wanted is None or bool(wanted(flow))

    def _handle(self, flow: http.HTTPFlow, request: http.Request, policy: Policy) -> Exchange | None:
        if request.method != "POST" or not self._is_wanted(flow):
            return None
        body = body_of(request)
        if (identified := protocols.identify(request.path, body)) is None:
            unhandled.tell_why(request)
            return None
        settings = self._options.current
        is_inner = bool(settings.provider_port) and flow.client_conn.sockname[1] == settings.provider_port
        policy = replace(policy, observe=True) if is_inner else policy
        protocol, asked = identified
        scope = Scope(public_url(flow), keys.credential_of(request), asked.model)
        exchange = Exchange(protocol, asked, body, policy, self._learnt, scope, others_running=len(self.active))
        handled = HandledFlow(
            exchange, public_url(flow), flow.request, via_gateway=bool(settings.provider_port) and not is_inner
        )
        if is_inner:
            pairing.attach(handled, self.active.values())
        self.active[flow] = handled
        return exchange

    def _repair_at_once(self, flow: http.HTTPFlow, response: http.Response) -> None:
        """For a reply that no upstream is sending: it is read from a file, or another addon has set it."""
        policy = self._options.current.policy.with_one_try()
        if not response.raw_content or (exchange := self._handle(flow, flow.request, policy)) is None:
            return
        steps = [*exchange.read_head(messages.head_of(response)), *exchange.read(response.raw_content)]
        steps += exchange.read_break(flow.error.msg) if flow.error else exchange.read_end()
        if exchange.delivery.passes_as_it_came:
            return
        head = next(step.head for step in steps if isinstance(step, Open | Answer))
        body = exchange.delivery.recording.whole()
        flow.response = messages.whole_response(Answer(head, body))
        flow.response.raw_content = body

    def _finish(self, flow: http.HTTPFlow, handled: HandledFlow, record: Record) -> None:
        del self.active[flow]
        flow.request = handled.message
        if flow.response and flow.response.stream:
            messages.keep_sent_body(flow.response, record.client)
        saved.store(flow, record, handled.request.model, handled.exchange.lead.normalizer.called)
        if (lead := handled.exchange.lead).broken and not flow.error:  # Otherwise the flow's own error says it.
            logger.warning("toolmend: no answer from the upstream: %s", printable(keys.scrubbed(flow, lead.broken)))
        self._collector.count(handled.size + len(handled.exchange.body))

    def _state_to_save(self, flow: http.HTTPFlow, state: Any) -> Any:
        """A flow that is saved while it runs holds all that has come so far."""
        if handled := self.active.get(flow):
            record = handled.record()
            state["metadata"] |= saved.snapshot(record, handled.request.model)
            if flow.response and flow.response.stream:
                messages.keep_sent_body(response := flow.response.copy(), record.client)
                state["response"] = response.get_state()
        return keys.masked_state(flow, state) if self._options.current.mask_keys else state

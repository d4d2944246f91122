"""The hooks that put each model reply through the normalizer."""

import asyncio
import logging
from weakref import WeakKeyDictionary

from mitmproxy import http

from ... import markup
from ...report.record import Record
from ...rules import Rule
from ..flows import body_of, protocol_of, public_url
from ..options import Options
from ..saving import saved
from . import framing, pairing
from .decoding import Decoder
from .exchange import Exchange
from .sweeper import Sweeper
from .turns import Turns

_QUICKLY_UNPACKED = 1 << 21  # Bytes. Unpacking a longer recording on the event loop would stall other streams.

logger = logging.getLogger(__name__)


class Repair:
    name = "toolmend"

    def __init__(self, options: Options) -> None:
        self.active: WeakKeyDictionary[http.HTTPFlow, Exchange] = WeakKeyDictionary()
        self._options = options
        self._turns = Turns()
        self._sweeper = Sweeper()

    def record_of(self, flow: http.HTTPFlow) -> Record | None:
        """The record of a flow, also while it runs."""
        exchange = self.active.get(flow)
        return saved.preview(flow, exchange.record()) if exchange else saved.load(flow)

    def load(self, loader: object) -> None:
        markup.compile_all()
        self._sweeper.start()

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        if flow.live and flow.is_replay == "request":
            saved.forget(flow)

    def request(self, flow: http.HTTPFlow) -> None:
        settings = self._options.current
        protocol = protocol_of(flow)
        if protocol is None or (settings.filter and not settings.filter(flow)):
            return
        if not flow.live and (saved.has(flow) or not (flow.response and flow.response.raw_content)):
            return  # It is judged already, or was saved without its reply.
        body = body_of(flow.request)
        if (request := protocol.parse_request(body)) is None:
            if flow.request.stream:
                logger.warning("toolmend: not repairing a request that stream_large_bodies kept from it")
            return
        inner = bool(settings.provider_port) and flow.client_conn.sockname[1] == settings.provider_port
        exchange = Exchange(
            protocol, request, settings, observe=settings.observe or inner, others_running=len(self.active)
        )
        exchange.url, exchange.request_body = public_url(flow), body
        exchange.via_gateway = bool(settings.provider_port) and not inner
        if inner:
            pairing.attach(exchange, self.active.values())
        self.active[flow] = exchange
        if flow.live and not exchange.observe:
            flow.request.headers["accept-encoding"] = "identity"
            flow.request.headers.pop("te", None)  # It invites trailers.
            self._turns.restore(flow, exchange)

    def responseheaders(self, flow: http.HTTPFlow) -> None:
        assert flow.response
        response, exchange = flow.response, self.active.get(flow)
        if exchange:
            exchange.status = response.status_code
            exchange.decoder = Decoder.for_header(response.headers.get("content-encoding", ""))
        if response.raw_content is not None:  # It is replayed, and will not stream.
            return
        if exchange is None or not _is_success(response):
            response.stream = response.stream or framing.is_endless(response)
        elif exchange.observe or exchange.request.streamed:
            self._stream(flow, response, exchange)
        else:
            response.stream = False  # Its status can still become 502, so it is read whole first.

    async def response(self, flow: http.HTTPFlow) -> None:
        assert flow.response
        if flow.error and not flow.live:  # A saved flow that died gets both hooks.
            return
        if (exchange := self.active.get(flow)) is None:
            saved.reopen(flow)
            return
        if not _is_success(flow.response):
            exchange.pass_untouched(body_of(flow.response))
            exchange.note(Rule.HTTP_ERROR, f"status {exchange.status}")
            self._turns.learn_refusal(flow, exchange)
        elif not exchange.streamed and flow.response.raw_content is None:
            logger.warning("toolmend: not repairing a reply that stream_large_bodies kept from it")
            del self.active[flow]
            return
        elif not exchange.streamed:
            self._repair_whole(flow.response, exchange)
        elif not exchange.closed and exchange.close_unheard():
            flow.kill()  # The end of an HTTP/2 body shows only now, too late to send the error ending.
        if flow.request.is_http11:
            flow.response.trailers = None  # mitmproxy cannot write them in HTTP/1.1.
        exchange.stop_clock()
        record = (
            await asyncio.to_thread(exchange.record)
            if exchange.normalizer.size > _QUICKLY_UNPACKED
            else exchange.record()
        )
        self._finish(flow, exchange, record)
        if exchange.via_gateway:
            await asyncio.to_thread(saved.audit, flow)

    def error(self, flow: http.HTTPFlow) -> None:
        if (exchange := self.active.get(flow)) is None:
            saved.reopen(flow)
            return
        assert flow.error
        if not flow.live and flow.response and flow.response.raw_content:
            exchange.feed(flow.response.raw_content)
            exchange.streamed = True
        if not exchange.normalizer.ended:  # Many clients hang up as soon as they have read the ending.
            client_left = "client" in flow.error.msg.lower() or flow.error.msg == flow.error.KILLED_MESSAGE
            exchange.note(Rule.CLIENT_LEFT if client_left else Rule.CONNECTION_BROKEN, flow.error.msg)
        exchange.stop_clock()
        self._finish(flow, exchange, exchange.record())
        if exchange.via_gateway:
            saved.audit(flow)

    def _stream(self, flow: http.HTTPFlow, response: http.Response, exchange: Exchange) -> None:
        exchange.end_is_certain = not (response.is_http2 or response.is_http3)
        response.stream = exchange.stream
        if exchange.observe:
            return
        if framing.label(response, streamed=True):
            exchange.note(Rule.WRONG_MODE, "The content type is not that of a stream.")
        if framing.announces_trailers(flow.request, response):
            del response.headers["trailer"]
            response.headers["connection"] = "close"
            response.stream = exchange.stream_and_end
        framing.reframe(flow.request, response)

    def _repair_whole(self, response: http.Response, exchange: Exchange) -> None:
        repaired = exchange.feed(response.raw_content or b"") + exchange.close()
        if exchange.observe:
            return
        streamed = bool(exchange.request.streamed)
        if framing.label(response, streamed=streamed) and not exchange.normalizer.error:
            exchange.note(Rule.WRONG_MODE, "The content type is not the one that was asked for.")
        if exchange.normalizer.error and not streamed:
            response.status_code, response.reason = 502, "Bad Gateway"
        if exchange.decoder or repaired != response.raw_content:
            response.headers.pop("content-encoding", None)
            response.content = repaired

    def _finish(self, flow: http.HTTPFlow, exchange: Exchange, record: Record) -> None:
        del self.active[flow]
        self._turns.remember(flow)
        if flow.response and (exchange.streamed or flow.response.raw_content is None):
            framing.keep_sent_body(flow.response, record.client)
        saved.store(flow, record, exchange.request.model)
        self._sweeper.count(exchange.normalizer.size + len(exchange.request_body))


def _is_success(response: http.Response) -> bool:
    return 200 <= response.status_code < 300

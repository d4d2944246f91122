"""The transport: a subclass of the layer in which mitmproxy runs one request.

mitmproxy's public API has no timer, and cannot send a second request. So this layer talks to the upstream itself,
each try under a stream id of its own, and gives what comes to an `Exchange`. Its base class hears only what the
client is to get, as if the upstream had sent that, and runs the hooks, interception and replay as ever:

    upstream -> ModelStream -> Exchange -> steps -> HttpStream -> client

All of this is mitmproxy's internal API. compat.py checks for it at start-up.
"""

import itertools
import logging
from collections.abc import Callable, Iterable
from typing import ClassVar

from mitmproxy import http
from mitmproxy.proxy import commands, events
from mitmproxy.proxy.layer import CommandGenerator
from mitmproxy.proxy.layers.http import DropStream, GetHttpConnection, HttpLayer, HttpStream, SendHttp
from mitmproxy.proxy.layers.http._base import HttpEvent
from mitmproxy.proxy.layers.http._events import (
    ErrorCode,
    RequestData,
    RequestEndOfMessage,
    RequestHeaders,
    RequestProtocolError,
    RequestTrailers,
    ResponseData,
    ResponseEndOfMessage,
    ResponseHeaders,
    ResponseProtocolError,
    ResponseTrailers,
)
from mitmproxy.proxy.layers.http._hooks import HttpRequestHook, HttpResponseHook

from ...exchange.exchange import Exchange
from ...exchange.steps import Answer, Ask, Break, End, Open, Step
from .. import keys
from . import messages

_TICK_SECONDS = 1
_NO_TRY = 0
_KILL, _BROKEN = ErrorCode.KILL, ErrorCode.GENERIC_SERVER_ERROR
_BUG = "toolmend has a bug; please report it"

logger = logging.getLogger(__name__)
_try_ids = itertools.count(-1, -1)  # A client's stream ids are positive.


class ModelStream(HttpStream):
    # Given a flow and its request as that will be sent, starts the exchange if it is a model request.
    begin: ClassVar[Callable[[http.HTTPFlow, http.Request], Exchange | None]]

    _exchange: Exchange | None = None
    _request: http.Request  # With its real secrets.
    _response: http.Response | None = None  # The client's, once it streams.
    _try_id = _NO_TRY
    _next_try: tuple[commands.RequestWakeup, Ask] | None = None
    _has_try_ended = _writes_chunks = False

    # Secrets, for all traffic

    def handle_event(self, event: events.Event) -> CommandGenerator[None]:
        if type(event) is ResponseData or self.child_layer:  # The latter runs a tunnel or a WebSocket.
            return super().handle_event(event)
        return self._handle_with_secrets(event)

    def _handle_with_secrets(self, event: events.Event) -> CommandGenerator[None]:
        """Other addons' hooks and both peers get the real values. The `update` hook masks them after each hook."""
        may_send_response = isinstance(event, events.HookCompleted) and self.flow.response is not None
        if may_send_response:
            keys.reveal_response(self.flow)
        for command in super().handle_event(event):
            if isinstance(command, HttpRequestHook):
                keys.reveal_request(self.flow, self.flow.request)
            elif isinstance(command, HttpResponseHook):
                keys.reveal_response(self.flow)
            elif isinstance(command, SendHttp) and command.event.stream_id == self.stream_id:
                self._use_real_request(command.event)
            yield command
        if may_send_response and not self._paused:
            keys.conceal_again(self.flow)

    def _use_real_request(self, event: HttpEvent) -> None:
        if isinstance(event, RequestHeaders):
            event.request = self._request
        elif isinstance(event, RequestData) and event.data is self.flow.request.raw_content:
            event.data = self._request.raw_content or b""

    # The upstream's side

    def make_server_connection(self) -> CommandGenerator[bool]:
        """The base class calls this once the request is final. On False, it sends nothing itself."""
        self._request = self.flow.request.copy()
        keys.reveal_request(self.flow, self._request)
        try:
            self._exchange = ModelStream.begin(self.flow, self._request)
        except Exception:  # The request then passes untouched.
            logger.exception(_BUG)
        if self._exchange is None:
            connected = yield from super().make_server_connection()
            self._detach_replayed_connection()
            return connected
        yield from self._send_try(self._exchange, self._exchange.ask())
        yield commands.RequestWakeup(_TICK_SECONDS)
        return False

    def _send_try(self, exchange: Exchange, ask: Ask) -> CommandGenerator[None]:
        body = None if ask.body is exchange.body else ask.body
        request = messages.request_of_try(self._request, body, is_later=len(exchange.tries) > 1)
        known = self.flow.server_conn
        address, tls = (request.host, request.port), request.scheme == "https"
        server, error = yield GetHttpConnection(address, tls, known.via, known.transport_protocol)
        if error:
            self._forget_failed_connections()
            yield from self._run(exchange.read_break(error))
            return
        self.context.server = self.flow.server_conn = server
        self._detach_replayed_connection()
        self._try_id = try_id = next(_try_ids)  # On HTTP/2, an id that has been used stays closed.
        self._layer.streams[try_id], self._has_try_ended = self, False
        yield SendHttp(RequestHeaders(try_id, request, end_stream=False), server)
        yield SendHttp(RequestData(try_id, request.raw_content or b""), server)
        if request.trailers:
            yield SendHttp(RequestTrailers(try_id, request.trailers), server)
        yield SendHttp(RequestEndOfMessage(try_id), server)

    def _drop_try(self, *, cancel: bool) -> CommandGenerator[None]:
        """To cancel a try is to reset its stream on HTTP/2, and to close its connection on HTTP/1."""
        try_id, self._try_id = self._try_id, _NO_TRY
        if try_id != _NO_TRY:
            yield DropStream(try_id)
            if cancel and self.context.server.connected:
                yield SendHttp(RequestProtocolError(try_id, "no longer needed", ErrorCode.CANCEL), self.context.server)

    @property
    def _layer(self) -> HttpLayer:
        layer = self.context.layers[self.context.layers.index(self) - 1]
        assert isinstance(layer, HttpLayer)
        return layer

    def _forget_failed_connections(self) -> None:
        """mitmproxy would give the same error to every later request on this client's connection."""
        for connection in (*self._layer.connections, self._layer.context.server):
            connection.error = None

    def _detach_replayed_connection(self) -> None:
        """Revert overwrites the flow's connection. Were that the open one, this replay would block all later ones."""
        if self.flow.is_replay == "request":
            self.flow.server_conn = self.flow.server_conn.copy()

    def _handle_event(self, event: events.Event) -> CommandGenerator[None]:
        exchange = self._exchange
        if isinstance(event, HttpEvent) and event.stream_id < 0:
            if exchange and event.stream_id == self._try_id:
                if type(event) is ResponseData:
                    return self._run(exchange.read(event.data))
                return self._read_upstream(exchange, event)
        elif isinstance(event, events.Wakeup):
            if exchange:
                return self._wake_up(exchange, event.command)
        elif exchange and isinstance(event, RequestProtocolError):
            return self._lose_client(exchange, event)
        else:
            return self._to_base(event)
        return self._run(())

    def _read_upstream(self, exchange: Exchange, event: HttpEvent) -> CommandGenerator[None]:
        if isinstance(event, ResponseHeaders):
            yield from self._run(exchange.read_head(messages.head_of(event.response)))
        elif isinstance(event, ResponseTrailers):
            if self._response and self._request.is_http2:  # mitmproxy cannot write them in HTTP/1.1.
                self._response.trailers = event.trailers
        elif isinstance(event, ResponseProtocolError):
            yield from self._drop_try(cancel=False)
            if event.code is ErrorCode.HTTP_1_1_REQUIRED:  # The client knows what to do.
                yield from self._finish(ResponseProtocolError(self.stream_id, event.message, event.code))
            else:
                yield from self._run(exchange.read_break(event.message))
        else:
            self._has_try_ended = True
            yield from self._run(exchange.read_end())

    def _wake_up(self, exchange: Exchange, timer: commands.RequestWakeup) -> CommandGenerator[None]:
        if self.flow.error:  # It was killed in the UI.
            yield from self._finish(ResponseProtocolError(self.stream_id, self.flow.error.msg, _KILL))
        elif self._next_try and self._next_try[0] is timer:
            (_, ask), self._next_try = self._next_try, None
            yield from self._send_try(exchange, ask)
        else:
            yield commands.RequestWakeup(_TICK_SECONDS)
            yield from self._run(exchange.tick())

    # The client's side

    def _run(self, steps: Iterable[Step]) -> CommandGenerator[None]:
        try:
            for step in steps:
                if self._writes_chunks and isinstance(step, bytes):  # As the layers below would, but far cheaper.
                    yield commands.SendData(self.context.client, b"%x\r\n%b\r\n" % (len(step), step))
                elif self._exchange:
                    yield from self._run_step(step)
        except Exception as error:  # mitmproxy would only log it, and leave the client hanging.
            if self._exchange is None:
                raise
            logger.exception(_BUG)
            self._exchange.note_bug(error)
            yield from self._run_step(Break(_BUG))

    def _run_step(self, step: Step) -> CommandGenerator[None]:
        match step:
            case bytes():
                yield from self._to_base(ResponseData(self.stream_id, step))
            case Ask():
                # Also after a try that has ended: llama-server closes its connection then, with no warning.
                yield from self._drop_try(cancel=True)
                self._next_try = commands.RequestWakeup(0), step  # The connection's layer is still handling an event.
                yield self._next_try[0]
            case Open():
                yield from self._open(messages.streamed_response(self._request, step))
            case Answer():
                head = ResponseHeaders(self.stream_id, messages.whole_response(step), not step.body)
                yield from self._finish(head, ResponseData(self.stream_id, step.body), self._end())
            case End():
                yield from self._finish(self._end())
            case Break():
                yield from self._finish(ResponseProtocolError(self.stream_id, step.reason, _BROKEN))

    def _open(self, response: http.Response) -> CommandGenerator[None]:
        yield from self._to_base(ResponseHeaders(self.stream_id, response))
        if not self.flow.live:  # It was killed, or mitmproxy refuses it.
            yield from self._finish()
            return
        assert self.flow.response
        self._response = response = self.flow.response
        is_chunked = self._request.is_http11 and "chunked" in response.headers.get("transfer-encoding", "").lower()
        self._writes_chunks = is_chunked and response.stream is True  # Another addon may want to see the body.

    def _lose_client(self, exchange: Exchange, event: RequestProtocolError) -> CommandGenerator[None]:
        exchange.abandon(event.message)
        yield from self._finish(event)

    def _finish(self, *last_events: HttpEvent) -> CommandGenerator[None]:
        self._exchange = self._next_try = None
        self._writes_chunks = False
        yield from self._drop_try(cancel=not self._has_try_ended)
        for event in last_events:
            yield from self._to_base(event)

    def _to_base(self, event: events.Event) -> CommandGenerator[None]:
        if self._response:
            self.flow.response = self._response  # Revert may have put an earlier one there.
        return super()._handle_event(event)  # type: ignore[no-any-return]

    def _end(self) -> HttpEvent:
        return ResponseEndOfMessage(self.stream_id)

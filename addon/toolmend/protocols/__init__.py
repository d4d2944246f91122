"""The wire formats. Each is one row of `PROTOCOLS`; the same protocol goes in and comes out."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from ..core import Failure, Ledger
from ..jsontext import Json, as_object, as_objects
from ..wire import body, sse
from .chat import document as chat
from .chat.codec import ChatCodec
from .chat.request import read_request as read_chat_request
from .codec import Codec, CodecSettings
from .messages import document as messages
from .messages.codec import MessagesCodec
from .messages.request import read_request as read_messages_request
from .model import Reply, Request, openai_error
from .responses import document as responses
from .responses.codec import ResponsesCodec
from .responses.request import read_request as read_responses_request

_VERTEX_METHODS = (":rawPredict", ":streamRawPredict")  # They carry whichever protocol the model speaks.


@dataclass(frozen=True)
class Protocol:
    name: str
    endpoint: str
    call_marks: tuple[bytes, ...]  # An event that holds none of these holds no call.
    ending_marks: tuple[bytes, ...]  # One that holds any of these probably ends the reply.
    read_request: Callable[[Json], Request]
    codec: Callable[[Request, Ledger, CodecSettings], Codec]
    explode: Callable[[Json], list[Json] | None]
    assemble: Callable[[Iterable[Json]], Json]
    summarize: Callable[[Json], Reply]
    error_document: Callable[[Failure], Json]

    def parse_request(self, data: bytes) -> Request | None:
        """None if it is not a JSON object."""
        fields = _parse(data)
        return None if fields is None else self.read_request(fields)

    def read_reply(self, capture: bytes) -> Reply:
        """Reassemble a captured body as it stands, with no repair."""
        whole = body.readable_object(capture) if body.is_document(capture) else None
        return self.summarize(whole or self.assemble(body.events_in(sse.split(capture))))


PROTOCOLS = {
    protocol.name: protocol
    for protocol in (
        Protocol(
            "chat",
            "/chat/completions",
            (b'"function"', b'"custom"', b'"arguments"'),
            (b"[DONE]", b'"finish_reason":"', b'"finish_reason": "'),
            read_chat_request,
            ChatCodec,
            chat.explode,
            chat.assemble,
            chat.summarize,
            openai_error,
        ),
        Protocol(
            "messages",
            "/v1/messages",
            (b'"tool_use"', b'"input_json_delta"'),
            (b'"message_delta"', b'"message_stop"'),
            read_messages_request,
            MessagesCodec,
            messages.explode,
            messages.assemble,
            messages.summarize,
            messages.error_document,
        ),
        Protocol(
            "responses",
            "/responses",
            (b'"function_call"', b'"custom_tool_call"', b"_call_arguments.", b"_call_input."),
            (b"[DONE]", b'"response.completed"', b'"response.incomplete"', b'"response.failed"'),
            read_responses_request,
            ResponsesCodec,
            responses.explode,
            responses.assemble,
            responses.summarize,
            responses.error_document,
        ),
    )
}


def identify(path: str, data: bytes) -> tuple[Protocol, Request] | None:
    """The protocol and the request, if a POST to `path` asks a model. Other APIs have like paths."""
    protocol, is_vertex = protocol_at(path), path.partition("?")[0].endswith(_VERTEX_METHODS)
    fields = _parse(data) if protocol or is_vertex else None
    if fields is None or not _asks_a_model(fields):
        return None
    protocol = protocol or PROTOCOLS["messages" if "anthropic_version" in fields else "chat"]
    return protocol, protocol.read_request(fields)


def _parse(data: bytes) -> Json | None:
    """Its depth is not checked: only schemas are followed, and not far."""
    try:
        body = json.loads(data)
    except (ValueError, RecursionError):
        return None
    return body if isinstance(body, dict) else None


def _asks_a_model(body: Json) -> bool:
    """A server with one model needs no `model`, and a stored prompt needs no `input`."""
    turns = body.get("messages") or body.get("input")
    if isinstance(turns, list) and any("role" in turn for turn in as_objects(turns[:1] + turns[-1:])):
        return True
    if "input" in body and not body.keys().isdisjoint(("model", "tools", "stream", "instructions")):
        return True
    if "model" in body and not body.keys().isdisjoint(("messages", "previous_response_id", "conversation")):
        return True
    return "id" in as_object(body.get("prompt"))


def protocol_at(path: str) -> Protocol | None:
    """The protocol that a request path speaks, under any prefix or query."""
    endpoint = path.partition("?")[0].rstrip("/")
    return next((protocol for protocol in PROTOCOLS.values() if endpoint.endswith(protocol.endpoint)), None)

"""The wire formats. Each is one row of `PROTOCOLS`; the same protocol goes in and comes out."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from ..core import Failure, Ledger
from ..jsontext import Json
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
        """None if it is not a JSON object. Its depth is not checked: only schemas are followed, and not far."""
        try:
            fields = json.loads(data)
        except (ValueError, RecursionError):
            return None
        return self.read_request(fields) if isinstance(fields, dict) else None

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


def protocol_at(path: str) -> Protocol | None:
    """The protocol that a request path speaks, under any prefix or query."""
    endpoint = path.partition("?")[0].rstrip("/")
    return next((protocol for protocol in PROTOCOLS.values() if endpoint.endswith(protocol.endpoint)), None)

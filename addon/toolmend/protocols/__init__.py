"""The wire formats. Each is one row of `PROTOCOLS`; the same protocol goes in and comes out."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from ..core import Failure, ReplyPolicy, ReplyReader, ReplyWriter, Workspace
from ..jsontext import Json, as_object, as_objects
from ..wire import body
from ..wire.frames import Framing
from ..wire.ndjson import NDJSON
from ..wire.sse import SSE
from . import errors
from .chat import document as chat
from .chat.reader import ChatReader
from .chat.request import read_request as read_chat_request
from .chat.writer import ChatWriter
from .faults import parser_failure
from .messages import document as messages
from .messages.reader import MessagesReader
from .messages.request import read_request as read_messages_request
from .messages.writer import MessagesWriter
from .model import Reply, Request, messages_with_note
from .ollama import document as ollama
from .ollama.reader import OllamaReader
from .ollama.request import read_request as read_ollama_request
from .ollama.writer import OllamaWriter
from .responses import document as responses
from .responses.reader import ResponsesReader
from .responses.request import read_request as read_responses_request
from .responses.request import with_note as input_with_note
from .responses.writer import ResponsesWriter

__all__ = ["PROTOCOLS", "Protocol", "identify", "parser_failure", "protocol_at"]

_VERTEX_METHODS = (":rawPredict", ":streamRawPredict")  # They carry whichever protocol the model speaks.


@dataclass(frozen=True)
class Protocol:
    name: str
    endpoint: str
    framing: Framing
    policy: ReplyPolicy
    call_marks: tuple[bytes, ...]  # An event that holds none of these holds no call.
    ending_marks: tuple[bytes, ...]  # One that holds any of these probably ends the reply.
    read_request: Callable[[Json], Request]
    reader: Callable[[Request, Workspace], ReplyReader]
    writer: Callable[[Request, Workspace, Any], ReplyWriter]  # It is given the reader.
    explode: Callable[[Json], list[Json] | None]
    assemble: Callable[[Iterable[Json]], Json]
    summarize: Callable[[Json], Reply]
    error_document: Callable[[Failure], Json]
    with_note: Callable[[Json, str, str], Json]  # A request that also has the text already sent, and a note.

    def parse_request(self, data: bytes) -> Request | None:
        """None if it is not a JSON object."""
        fields = _parse(data)
        return None if fields is None else self.read_request(fields)

    def read_reply(self, capture: bytes) -> Reply:
        """Reassemble a captured body as it stands, with no repair."""
        whole = body.readable_object(capture) if self.framing.is_document(capture) else None
        return self.summarize(whole or self.assemble(body.events_in(self.framing.split(capture))))


PROTOCOLS = {
    protocol.name: protocol
    for protocol in (
        Protocol(
            "chat",
            "/chat/completions",
            SSE,
            ReplyPolicy(replaces_reused_ids=False),
            (b'"function"', b'"custom"', b'"arguments"'),
            (b"[DONE]", b'"finish_reason":"', b'"finish_reason": "'),
            read_chat_request,
            ChatReader,
            ChatWriter,
            chat.explode,
            chat.assemble,
            chat.summarize,
            errors.chat_error,
            messages_with_note,
        ),
        Protocol(
            "messages",
            "/v1/messages",
            SSE,
            ReplyPolicy(blank_is_valid=True),
            (b'"tool_use"', b'"input_json_delta"'),
            (b'"message_delta"', b'"message_stop"'),
            read_messages_request,
            MessagesReader,
            MessagesWriter,
            messages.explode,
            messages.assemble,
            messages.summarize,
            errors.messages_error,
            messages_with_note,
        ),
        Protocol(
            "responses",
            "/responses",
            SSE,
            ReplyPolicy(),
            (b'"function_call"', b'"custom_tool_call"', b"_call_arguments.", b"_call_input."),
            (b"[DONE]", b'"response.completed"', b'"response.incomplete"', b'"response.failed"'),
            read_responses_request,
            ResponsesReader,
            ResponsesWriter,
            responses.explode,
            responses.assemble,
            responses.summarize,
            errors.responses_error,
            input_with_note,
        ),
        Protocol(
            "ollama",
            "/api/chat",
            NDJSON,
            ReplyPolicy(live=False, replaces_reused_ids=False, needs_ids=False),
            (b'"tool_calls"',),
            (b'"done":true', b'"done": true'),
            read_ollama_request,
            OllamaReader,
            OllamaWriter,
            ollama.explode,
            ollama.assemble,
            ollama.summarize,
            errors.ollama_error,
            messages_with_note,
        ),
    )
}


def identify(path: str, data: bytes) -> tuple[Protocol, Request] | None:
    """The protocol and the request, if a POST to `path` asks a model. Other APIs have like paths."""
    protocol, is_vertex = protocol_at(path), path.partition("?")[0].endswith(_VERTEX_METHODS)
    fields = _parse(data) if protocol or is_vertex else None
    if fields is None or not _asks_a_model(fields):
        return None
    if protocol is PROTOCOLS["ollama"] and "model" not in fields:  # Many web apps have this path for their own chat.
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

"""A request and the reply that an upstream gives to it."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from .. import jsontext
from ..jsontext import Json
from ..protocols import PROTOCOLS
from ..report.examine import examine
from ..report.record import Record
from ..wire import body, sse
from ..wire.ndjson import NDJSON

SCHEMAS: dict[str, Json] = {
    "bash": {
        "type": "object",
        "properties": {"command": {"type": "string"}, "timeout": {"type": "integer"}},
        "required": ["command"],
    },
    "write_file": {
        "type": "object",
        "properties": {"path": {"type": "string"}, "content": {"type": "string"}, "mode": {"type": "integer"}},
        "required": ["path", "content"],
    },
    "git_status": {"type": "object", "properties": {}},
}
PATHS = {
    "chat": "/v1/chat/completions",
    "messages": "/v1/messages",
    "responses": "/v1/responses",
    "ollama": "/api/chat",
}


def request_for(protocol: str, schemas: dict[str, Json] = SCHEMAS, prompt: str = "What is in this folder?") -> Json:
    turns, named = [{"role": "user", "content": prompt}], schemas.items()
    fields: dict[str, Json] = {
        "chat": {
            "messages": turns,
            "tools": [{"type": "function", "function": {"name": name, "parameters": schema}} for name, schema in named],
        },
        "messages": {
            "messages": turns,
            "max_tokens": 4096,
            "tools": [{"name": name, "input_schema": schema} for name, schema in named],
        },
        "responses": {
            "input": turns,
            "tools": [{"type": "function", "name": name, "parameters": schema} for name, schema in named],
        },
    }
    return {"model": "demo", "stream": True, **fields["chat" if protocol == "ollama" else protocol]}


def to_stream(events: Iterable[Json | bytes]) -> bytes:
    """Ollama's events are those that have a `done`."""
    return b"".join(
        event if isinstance(event, bytes) else body.to_frame(event, NDJSON if "done" in event else sse.SSE).raw
        for event in events
    )


DONE = sse.DONE_EVENT


@dataclass(frozen=True)
class Sample:
    events: list[Json | bytes]  # Bytes are sent as they are.
    protocol: str = "chat"
    asks: Json = field(default_factory=dict)  # What differs from the usual request.
    title: str = ""

    @property
    def request(self) -> Json:
        return request_for(self.protocol) | self.asks

    @property
    def body(self) -> bytes:
        return to_stream(self.events)

    def examine(self) -> Record:
        return examine(PROTOCOLS[self.protocol], self.body, jsontext.to_bytes(self.request))

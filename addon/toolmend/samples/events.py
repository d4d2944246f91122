"""Builders of valid events in each protocol. A sample spoils them as it needs."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ..jsontext import Json, object_in
from ..protocols.messages.document import delta_event, start_event, stop_event
from .sample import DONE


def chunk(delta: Json | None = None, finish: str | None = None, **fields: Any) -> Json:
    envelope = {"id": "chatcmpl-demo", "object": "chat.completion.chunk", "created": 1790000000, "model": "demo"}
    return envelope | {"choices": [{"index": 0, "delta": delta or {}, "finish_reason": finish}]} | fields


def header(arguments: Any = "", name: str = "bash", **fields: Any) -> Json:
    """The entry that opens a chat call. A field given as None is left out."""
    entry = {"index": 0, "id": "call_1", "type": "function", "function": {"name": name, "arguments": arguments}}
    return {key: value for key, value in (entry | fields).items() if value is not None}


def fragment(arguments: str, **fields: Any) -> Json:
    return {"index": 0, "function": {"arguments": arguments}} | fields


def calls(*entries: Json) -> Json:
    return chunk({"tool_calls": list(entries)})


def line(message: Json | None = None) -> Json:
    """A line of an Ollama reply."""
    whole = {"role": "assistant", "content": "", **(message or {})}
    return {"model": "demo", "created_at": "2026-09-21T14:13:20Z", "message": whole, "done": False}


@dataclass(frozen=True)
class Part:
    """Text, reasoning or, if it has a name, a call; in the pieces in which it streams."""

    pieces: Sequence[str]
    name: str = ""
    is_reasoning: bool = False


def reply(protocol: str, parts: Sequence[Part]) -> list[Json | bytes]:
    """A valid stream."""
    return list({"chat": _chat, "messages": _messages, "responses": _responses, "ollama": _ollama}[protocol](parts))


def _chat(parts: Sequence[Part]) -> Iterator[Json | bytes]:
    yield chunk({"role": "assistant"})
    index = 0
    for part in parts:
        if part.name:
            yield calls(header(name=part.name, index=index, id=f"call_{index + 1}"))
            yield from (calls(fragment(piece, index=index)) for piece in part.pieces)
            index += 1
        else:
            yield from (chunk({"reasoning_content" if part.is_reasoning else "content": p}) for p in part.pieces)
    yield chunk(finish="tool_calls" if index else "stop")
    yield chunk(choices=[], usage={"prompt_tokens": 30, "completion_tokens": 12, "total_tokens": 42})
    yield DONE


def _messages(parts: Sequence[Part]) -> Iterator[Json]:
    message = {"id": "msg_demo", "type": "message", "role": "assistant", "model": "demo", "content": []}
    usage = {"input_tokens": 30, "output_tokens": 1}
    yield {"type": "message_start", "message": message | {"stop_reason": None, "stop_sequence": None, "usage": usage}}
    for index, part in enumerate(parts):
        block: Json = {"type": "text", "text": ""}
        if part.name:
            block = {"type": "tool_use", "id": f"call_{index + 1}", "name": part.name, "input": {}}
        elif part.is_reasoning:
            block = {"type": "thinking", "thinking": "", "signature": ""}
        kind = "input_json_delta" if part.name else f"{block['type']}_delta"
        yield start_event(block, index)
        yield from (delta_event(kind, piece, index) for piece in part.pieces)
        yield stop_event(index)
    ending = {"stop_reason": "tool_use" if any(part.name for part in parts) else "end_turn", "stop_sequence": None}
    yield {"type": "message_delta", "delta": ending, "usage": {"output_tokens": 12}}
    yield {"type": "message_stop"}


def _responses(parts: Sequence[Part]) -> Iterable[Json]:
    response = {"id": "resp_demo", "object": "response", "created_at": 1790000000, "model": "demo"}
    events: list[Json] = [{"type": "created", "response": response | {"status": "in_progress", "output": []}}]
    for index, part in enumerate(parts):
        events += _item_events(part, index)
    usage = {"input_tokens": 30, "output_tokens": 12, "total_tokens": 42}
    details = {"input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0}}
    output = [dict(event["item"]) for event in events if event["type"] == "output_item.done"]
    events.append(
        {
            "type": "completed",
            "response": response | {"status": "completed", "output": output, "usage": usage | details},
        }
    )
    return (event | {"type": f"response.{event['type']}", "sequence_number": n} for n, event in enumerate(events))


def _ollama(parts: Sequence[Part]) -> Iterator[Json]:
    count = 0
    for part in parts:
        if part.name:
            text = "".join(part.pieces)
            value = object_in(text)
            function = {"index": count, "name": part.name, "arguments": text if value is None else value}
            yield line({"tool_calls": [{"id": f"call_{count + 1}", "function": function}]})
            count += 1
        else:
            yield from (line({"thinking" if part.is_reasoning else "content": piece}) for piece in part.pieces)
    yield line() | {"done": True, "done_reason": "stop", "prompt_eval_count": 30, "eval_count": 12}


def _item_events(part: Part, index: int) -> Iterator[Json]:
    text, item_id = "".join(part.pieces), f"item_{index + 1}"
    place: Json = {"item_id": item_id, "output_index": index} | ({} if part.name else {"content_index": 0})
    item: Json = {"type": "message", "id": item_id, "role": "assistant", "content": []}
    stem, key, content = "output_text", "text", {"type": "output_text", "text": text, "annotations": []}
    if part.name:
        item = {
            "type": "function_call",
            "id": item_id,
            "call_id": f"call_{index + 1}",
            "name": part.name,
            "arguments": "",
        }
        stem, key = "function_call_arguments", "arguments"
    elif part.is_reasoning:
        item = {"type": "reasoning", "id": item_id, "summary": [], "content": []}
        stem, content = "reasoning_text", {"type": "reasoning_text", "text": text}
    yield {"type": "output_item.added", "output_index": index, "item": item | {"status": "in_progress"}}
    if stem == "output_text":
        yield {"type": "content_part.added", **place, "part": content | {"text": ""}}
    yield from ({"type": f"{stem}.delta", **place, "delta": piece} for piece in part.pieces)
    yield {"type": f"{stem}.done", **place, key: text}
    if stem == "output_text":
        yield {"type": "content_part.done", **place, "part": content}
    whole: Json = {"arguments": text} if part.name else {"content": [content]}
    yield {"type": "output_item.done", "output_index": index, "item": item | whole | {"status": "completed"}}

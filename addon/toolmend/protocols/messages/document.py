"""A message as one document, and the way between that and events."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from ... import jsontext
from ...jsontext import Json, as_count, as_object, as_objects, as_text
from ...limits import LimitError
from ..model import Reply, ReplyCall, argument_text, error_message

# For each type of delta that carries text: the type of its block, and the key of the text.
DELTAS = {
    "text_delta": ("text", "text"),
    "thinking_delta": ("thinking", "thinking"),
    "signature_delta": ("thinking", "signature"),
    "input_json_delta": ("tool_use", "partial_json"),
}


def delta_type(delta: Json) -> str:
    """Its own, or else the one that its key shows."""
    return as_text(delta.get("type")) or next((kind for kind, (_, key) in DELTAS.items() if key in delta), "")


def start_event(block: Json, index: int = 0) -> Json:
    return {"type": "content_block_start", "index": index, "content_block": block}


def delta_event(kind: str, text: str, index: int = 0) -> Json:
    return {"type": "content_block_delta", "index": index, "delta": {"type": kind, DELTAS[kind][1]: text}}


def stop_event(index: int = 0) -> Json:
    return {"type": "content_block_stop", "index": index}


def block_events(block: Json, index: int = 0, arguments: str | None = None) -> Iterator[Json]:
    """The events that stream a whole block. `arguments` stands in for the text of its `input`."""
    opening, deltas = dict(block), []
    if block.get("type") == "tool_use":
        opening |= {"input": {}} if block.get("input") is not None else {}
        given = "" if block.get("input") is None else jsontext.dumps(block["input"])
        deltas.append(delta_event("input_json_delta", given if arguments is None else arguments, index))
    for kind, (block_type, key) in DELTAS.items():
        if block.get("type") == block_type and as_text(block.get(key)):
            opening[key] = ""
            deltas.append(delta_event(kind, block[key], index))
    yield from (start_event(opening, index), *deltas, stop_event(index))


def explode(document: Json) -> list[Json] | None:
    if document.get("error") or document.get("type") == "error":
        return [{**document, "type": "error"}]
    if "content" not in document:
        return [] if not document or document.get("type") == "message" else None
    content = document["content"]
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else as_objects(content)
    opening = {**document, "content": [] if isinstance(content, list) else None, "stop_reason": None}
    ending = {key: document.get(key) for key in ("stop_reason", "stop_sequence")}
    ending |= {"stop_details": document["stop_details"]} if "stop_details" in document else {}
    return [
        {"type": "message_start", "message": opening},
        *(event for index, block in enumerate(blocks) for event in block_events(block, index)),
        {"type": "message_delta", "delta": ending, "usage": as_object(document.get("usage")) or None},
        {"type": "message_stop"},
    ]


def assemble(events: Iterable[Json]) -> Json:
    message: Json = {}
    blocks: list[tuple[Json, dict[str, list[str]]]] = []
    by_index: dict[int | None, tuple[Json, dict[str, list[str]]]] = {}
    for event in events:
        kind, index, delta = event.get("type"), as_count(event.get("index")), as_object(event.get("delta"))
        if kind == "content_block_start" or (kind == "content_block_delta" and index not in by_index):
            by_index[index] = dict(as_object(event.get("content_block"))), {}
            blocks.append(by_index[index])
            by_index[None] = by_index[index]
        if kind == "content_block_delta":
            _add_delta(*by_index[index], delta)
        elif kind == "message_start":
            message = dict(as_object(event.get("message"))) | message
        elif kind == "message_delta":
            counts = {key: count for key, count in as_object(event.get("usage")).items() if count is not None}
            message |= delta | {"usage": as_object(message.get("usage")) | counts}
        elif event.get("error"):
            message["error"] = event["error"]
    return message | {
        "content": [_whole(block, texts) for block, texts in blocks] or as_objects(message.get("content"))
    }


def _add_delta(block: Json, texts: dict[str, list[str]], delta: Json) -> None:
    if (kind := delta_type(delta)) in DELTAS:
        key = DELTAS[kind][1]
        texts.setdefault(key, []).append(argument_text(delta.get(key)))
    elif kind == "citations_delta":
        block["citations"] = [*as_objects(block.get("citations")), delta.get("citation")]


def _whole(block: Json, texts: dict[str, list[str]]) -> Json:
    if arguments := "".join(texts.pop("partial_json", ())):
        block["input"] = arguments
        with suppress(LimitError):
            if (value := jsontext.object_in(arguments)) is not None:
                block["input"] = value
    return block | {key: as_text(block.get(key)) + "".join(pieces) for key, pieces in texts.items()}


def summarize(document: Json) -> Reply:
    blocks = as_objects(document.get("content"))
    return Reply(
        id=as_text(document.get("id")),
        text=as_text(document.get("content")) + "".join(as_text(block.get("text")) for block in blocks),
        reasoning="".join(as_text(block.get("thinking")) for block in blocks),
        calls=[
            ReplyCall(as_text(block.get("id")), as_text(block.get("name")), argument_text(block.get("input")) or "{}")
            for block in blocks
            if block.get("type") == "tool_use"
        ],
        finish=as_text(document.get("stop_reason")),
        usage=as_object(document.get("usage")),
        error=error_message(document) if document.get("error") else "",
    )

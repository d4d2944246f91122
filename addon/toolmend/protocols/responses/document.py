"""A response as one document, and the way between that and events."""

from collections.abc import Iterable

from ...jsontext import Json, as_count, as_object, as_objects, as_text
from ..model import Reply, ReplyCall, argument_text, error_message, text_in
from .grammar import BY_CALL_TYPE, BY_DELTA, ENDINGS, ITEM_ADDED, ITEM_DONE, Family


def explode(document: Json) -> list[Json] | None:
    """Only the ending: the codec plays out the items that it has not seen. None if there is nothing to check."""
    status = document.get("status")
    if status in ("queued", "in_progress", "cancelled"):
        return None
    if status == "failed" and "output" in document and not any(map(is_call, as_objects(document["output"]))):
        return None
    if document.get("error") and "output" not in document:
        return [{"type": "error", **document}]
    if "output" not in document:
        return [] if not document or document.get("object") == "response" else None
    return [{"type": f"response.{status if status in ENDINGS.values() else 'completed'}", "response": document}]


def is_call(item: Json) -> bool:
    return "call_id" in item or "arguments" in item


def assemble(events: Iterable[Json]) -> Json:
    """The final response. Where it lists no items, they are taken from the events."""
    response: Json = {}
    items: list[tuple[Json, dict[Family, list[str]]]] = []
    slots: dict[int | None, tuple[Json, dict[Family, list[str]]]] = {}
    for event in events:
        kind, slot = as_text(event.get("type")), as_count(event.get("output_index"))
        family = BY_DELTA.get(kind)
        if kind == ITEM_ADDED or (slot not in slots and (family or kind == ITEM_DONE)):
            slots[slot] = {"type": family.item_type} if family else {}, {}
            items.append(slots[slot])
        if family:
            slots[slot][1].setdefault(family, []).append(argument_text(event.get("delta")))
        elif kind in (ITEM_ADDED, ITEM_DONE):
            slots[slot][0].update(as_object(event.get("item")))
        elif kind == "error":
            response["error"] = {"message": error_message(event)}
        elif kind in ENDINGS:
            response = dict(as_object(event.get("response")))
        else:
            response = as_object(event.get("response")) | response
    return response | {"output": as_objects(response.get("output")) or [_whole(*item) for item in items]}


def _whole(item: Json, texts: dict[Family, list[str]]) -> Json:
    for family, pieces in texts.items():
        key, text = family.list_key or family.text_key, "".join(pieces)
        item[key] = item.get(key) or ([family.part(text)] if family.list_key else text)
    return item


def summarize(document: Json) -> Reply:
    reply = Reply(as_text(document.get("id")), usage=as_object(document.get("usage")))
    for item in as_objects(document.get("output")):
        kind = as_text(item.get("type"))
        if kind == "message":
            reply.text += text_in(item.get("content"))
        elif kind == "reasoning":
            reply.reasoning += text_in(item)
        elif family := BY_CALL_TYPE.get(kind):
            name = ".".join(filter(None, (as_text(item.get("namespace")), as_text(item.get("name")))))
            reply.calls.append(ReplyCall(as_text(item.get("call_id")), name, argument_text(item.get(family.text_key))))
    reply.finish = as_text(document.get("status"))
    reply.error = error_message(document) if document.get("error") else ""
    return reply

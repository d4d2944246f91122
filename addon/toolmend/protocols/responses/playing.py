"""The events that stream an item which is known whole."""

from collections.abc import Iterator

from ...core import CheckedCall, Continuation
from ...jsontext import Json, as_objects, as_text
from ..parts import PartKind
from .grammar import BY_CALL_TYPE, BY_PART_TYPE, ITEM_ADDED, ITEM_DONE, OUTPUT_TEXT, REASONING_TEXT, Family
from .item import KINDS, Item
from .registry import ItemRegistry, is_phantom


def call_item(registry: ItemRegistry, call: CheckedCall) -> tuple[Item, list[Json]]:
    family, header = BY_CALL_TYPE["custom_tool_call" if call.freeform else "function_call"], call.header
    copy = {"type": family.item_type, "call_id": header.id, "name": header.name}
    copy |= {"namespace": header.namespace} if header.namespace else {}
    return _new_item(registry, copy | {family.text_key: call.arguments})


def reasoning_item(registry: ItemRegistry, text: str) -> tuple[Item, list[Json]]:
    return _new_item(registry, {"type": "reasoning", "summary": [], "content": [REASONING_TEXT.part(text)]})


def continuing_items(registry: ItemRegistry, continuation: Continuation) -> Iterator[tuple[Item, list[Json]]]:
    for copy in as_objects(continuation.document.get("output")):
        if registry.knows(copy.get("id")) and not copy.get("encrypted_content"):
            copy["id"] = registry.new_id(KINDS.get(as_text(copy.get("type")), PartKind.OPAQUE))
        for part in as_objects(copy.get("content")):
            if part.get("type") == OUTPUT_TEXT.part_type:
                part["text"] = continuation.unsaid(as_text(part.get("text")))
        if not is_phantom(copy):
            yield play(copy)
    yield from (call_item(registry, call) for call in continuation.calls)


def _new_item(registry: ItemRegistry, copy: Json) -> tuple[Item, list[Json]]:
    return play({"id": registry.new_id(KINDS[copy["type"]]), **copy, "status": "completed"})


def play(copy: Json) -> tuple[Item, list[Json]]:
    """An item that needs no mending, and its events. They still lack their numbers."""
    item_id = as_text(copy.get("id"))
    added, done = {"type": ITEM_ADDED, "item": opening_copy(copy)}, {"type": ITEM_DONE, "item": copy}
    texts = [event | {"output_index": 0, "item_id": item_id} for event in _text_events(copy)]
    return Item(PartKind.OPAQUE, id=item_id), [added, *texts, done]


def opening_copy(copy: Json) -> Json:
    """What an item looks like before any of its text has come."""
    kind = as_text(copy.get("type"))
    opening = {key: value for key, value in copy.items() if key != "content"}
    if "status" in copy:
        opening["status"] = "in_progress"
    if kind in BY_CALL_TYPE:
        opening[BY_CALL_TYPE[kind].text_key] = ""
    elif kind == "message":
        opening |= {"role": "assistant", "content": []}
    elif kind == "reasoning":
        opening["summary"] = []
    return opening


def _text_events(copy: Json) -> Iterator[Json]:
    if call := BY_CALL_TYPE.get(as_text(copy.get("type"))):
        yield from _whole_text(call, as_text(copy.get(call.text_key)))
    for list_key in ("summary", "content"):
        for index, part in enumerate(as_objects(copy.get(list_key))):
            if family := BY_PART_TYPE.get(as_text(part.get("type"))):
                yield from (event | {family.index_key: index} for event in _part_events(family, part))


def _part_events(family: Family, part: Json) -> list[Json]:
    events = _whole_text(family, as_text(part.get(family.text_key)))
    if not family.part_stem:
        return events
    added = {"type": f"{family.part_stem}.added", "part": family.part("")}
    return [added, *events, {"type": f"{family.part_stem}.done", "part": part}]


def _whole_text(family: Family, text: str) -> list[Json]:
    return [{"type": f"{family.stem}.delta", "delta": text}, {"type": f"{family.stem}.done", family.text_key: text}]

"""Reads the output items of a Responses stream, and supplies the events that an item lacks."""

from copy import deepcopy
from functools import partial
from itertools import zip_longest

from ... import limits
from ...core import Event, HoldReason, ReceivedCall, Workspace
from ...jsontext import Json, as_count, as_object, as_objects, as_text
from ...rules import Rule
from .. import typed_events
from ..model import argument_text
from ..parts import PartKind, PartList
from .grammar import BY_PART_TYPE, ITEM_ADDED, ITEM_DONE, OUTPUT_TEXT, Family
from .item import KINDS, Item, Strand, is_runnable
from .playing import opening_copy, reasoning_item
from .registry import ItemRegistry, is_phantom


class ItemReader:
    def __init__(self, workspace: Workspace) -> None:
        self.registry = ItemRegistry(workspace.ids.mint)
        self.parts = PartList(workspace, partial(reasoning_item, self.registry))
        self.strands: dict[Event, Strand] = {}  # For the events about a text that have not left.
        self._choice, self._changes, self._queue = self.parts.choice, workspace.changes, workspace.queue

    def read_added(self, event: Event) -> None:
        copy = event.data["item"] = as_object(event.data.get("item"))
        slot = as_count(event.data.get("output_index"))
        if twin := self.registry.already_open(copy):
            twin.learn(copy)
            self._changes.drop(event, Rule.EVENT_REPEATED)
            return
        if (earlier := self.registry.by_slot.get(slot)) and not earlier.call:
            self.close(earlier)
        self._open_item(event, copy, slot)

    def _open_item(self, event: Event, copy: Json, slot: int | None) -> Item:
        item_type = as_text(copy.get("type"))
        item = Item(KINDS.get(item_type, PartKind.OPAQUE), type=item_type, id=as_text(copy.get("id")), slot=slot)
        if item.kind is PartKind.CALL:
            item.call = self._choice.router.open(ReceivedCall(freeform=item_type == "custom_tool_call"))
        item.learn(copy)
        item.runnable = is_runnable(copy)
        self._choice.has_other_output |= item.kind is PartKind.OPAQUE
        self.registry.add(item)
        return self.parts.open(item, event)

    def supply_item(self, copy: Json, slot: object) -> Item:
        """Open an item that the upstream never added."""
        opening = opening_copy(copy)
        event = typed_events.make(self._changes, {"type": ITEM_ADDED, "item": opening}, Rule.EVENT_MISSING)
        item = self._open_item(event, opening, as_count(slot))
        item.made_by = Rule.EVENT_MISSING
        return item

    def _owner(self, event: Event, family: Family, *, has_text: bool) -> Item | None:
        """The open item for an event about a text. A stray event with no text is dropped."""
        data = event.data
        item = self.registry.find(data.get("item_id"), data.get("output_index"), family.item_type)
        late = item and item.call and has_text and "delta" in data and data.get("item_id") in (None, item.id)
        if item and item.closing and late:
            self._changes.drop(item.closing, Rule.EVENT_REPEATED)  # It came too soon, and is still held.
            item.closing = None
        if item and not item.closing:
            return item
        if not has_text or (item and "delta" not in data):
            self._changes.drop(event, Rule.EVENT_REPEATED)
            return None
        return self.supply_item({"type": family.item_type, "id": data.get("item_id")}, data.get("output_index"))

    def strand(self, item: Item, family: Family, index: object, added: Event | None = None) -> Strand:
        key = family.list_key, as_count(index) or 0
        strand = item.strands.get(key)
        if strand and strand.family is family:
            if added:
                self._changes.drop(added, Rule.EVENT_REPEATED)
            return strand
        if len(item.strands) >= limits.PARTS:
            raise limits.LimitError("parts in one item", limits.PARTS)
        if strand:
            item.strands[family.list_key, -1 - len(item.strands)] = item.strands.pop(key)
        strand = item.strands[key] = Strand(family, len(item.strands_in(family.list_key)))
        if added:
            self._send(added, item, strand)
        elif family.part_stem:
            self._supply(item, strand, f"{family.part_stem}.added", part=family.part(""))
        return strand

    def _send(self, event: Event, item: Item, strand: Strand) -> Event:
        self.strands[event] = strand
        return self.parts.send(event, item)

    def _supply(self, item: Item, strand: Strand, kind: str, **fields: object) -> Event:
        return self._send(typed_events.make(self._changes, {"type": kind, **fields}, Rule.EVENT_MISSING), item, strand)

    def read_delta(self, event: Event, family: Family) -> None:
        data = event.data
        if type(data.get("delta")) is not str:
            rule = Rule.ARGUMENTS_OBJECT if data.get("delta") else Rule.FIELD_MISSING
            self._changes.set(event, data, "delta", argument_text(data.get("delta")), rule)
        if item := self._owner(event, family, has_text=bool(data["delta"])):
            strand = self.strand(item, family, data.get(family.index_key))
            if item.call and strand.text_done and data["delta"]:
                self._changes.drop(strand.text_done, Rule.EVENT_REPEATED)
                strand.text_done = None
            self._add_delta(self._send(event, item, strand), item, strand)

    def _add_delta(self, event: Event, item: Item, strand: Strand) -> None:
        strand.received.append(event.data["delta"])
        if item.call:
            self._choice.add_arguments(item.call, event, event.data, "delta")
        elif strand.family is OUTPUT_TEXT or item.kind is PartKind.REASONING:
            self.parts.add_text(item, event, event.data, "delta")
        else:
            self._choice.has_other_output = True
            self.parts.show_if_decided()

    def _catch_up(self, item: Item, strand: Strand, whole: str) -> None:
        """Send as a delta the end of a text that only a closing copy holds."""
        received = "".join(strand.received)
        if not whole.startswith(received) or not (rest := whole[len(received) :]):
            return
        if item.kind is PartKind.TEXT or item.made_by:
            self._add_delta(self._supply(item, strand, f"{strand.family.stem}.delta", delta=rest), item, strand)
        else:
            strand.received.append(rest)
            self._choice.add_reasoning({"text": rest}, "text")

    def read_text_done(self, event: Event, family: Family) -> None:
        text = argument_text(event.data.get(family.text_key))
        if not (item := self._owner(event, family, has_text=bool(text))):
            return
        strand = self.strand(item, family, event.data.get(family.index_key))
        if item.call:
            item.call.copies.append(text)
            item.call.name = item.call.name or as_text(event.data.get("name"))
        if strand.text_done:
            self._changes.drop(event, Rule.EVENT_REPEATED)
            return
        if item.call:
            self._queue.hold(event, HoldReason.CALL_END, item.call)
        else:
            self._catch_up(item, strand, text)
        strand.text_done = self._send(event, item, strand)

    def read_part(self, event: Event, *, done: bool) -> None:
        part = as_object(event.data.get("part"))
        if (family := BY_PART_TYPE.get(as_text(part.get("type")))) is None:
            self.read_other(event)
            return
        text, index = as_text(part.get(family.text_key)), event.data.get(family.index_key)
        if not (item := self._owner(event, family, has_text=bool(text) or not done)):
            return
        if not done:
            self._changes.set(event, part, family.text_key, "", Rule.FIELD_MISSING)
        strand = self.strand(item, family, index, None if done else event)
        if done and strand.part_done:
            self._changes.drop(event, Rule.EVENT_REPEATED)
        elif done:
            self._catch_up(item, strand, text)
            self._close_text(item, strand)
            strand.part_done = True
            self._send(event, item, strand)

    def read_other(self, event: Event) -> None:
        """Read an event of no known family. Only its item's number and id may change."""
        data = event.data
        item = self.registry.find(data.get("item_id"), data["output_index"], "") if "output_index" in data else None
        self.parts.send(event, item)

    def read_item_done(self, event: Event) -> None:
        copy = event.data["item"] = as_object(event.data.get("item"))
        item = self.registry.closed_by(copy, event.data.get("output_index"))
        if item and item.type:
            self._changes.set(event, copy, "type", item.type, Rule.FIELD_MISSING)
        if item and item.closing:
            item.learn(copy)
            self._changes.drop(event, Rule.EVENT_REPEATED)
        elif item or not is_phantom(copy):
            self.close(item or self.supply_item(copy, event.data.get("output_index")), copy, event)
        else:
            self._changes.drop(event, Rule.EVENT_REPEATED)

    def close(self, item: Item, copy: Json | None = None, done: Event | None = None) -> None:
        if item.closing:
            return
        if copy is None:
            copy = item.whole()
            if item.call and item.call.freeform and not any(item.call.copies):
                item.call.cut = True  # Free text has no closing brace to show that it is whole.
        else:
            item.learn(copy)
        for list_key in ("summary", "content") if item.kind in (PartKind.TEXT, PartKind.REASONING) else ():
            for part, strand in zip_longest(as_objects(copy.get(list_key)), item.strands_in(list_key)):
                self._close_part(item, part or {}, strand)
        closing = done or typed_events.make(
            self._changes, {"type": ITEM_DONE, "item": deepcopy(copy)}, Rule.EVENT_MISSING
        )
        if item.call and not done:  # Ahead of later items, because clients run calls in the order of these events.
            self._queue.insert_after(self._queue.last(lambda event: self.parts.owners.get(event) is item), [closing])
        else:
            self._queue.send(closing)
        self.parts.set_closing(item, closing)

    def _close_part(self, item: Item, part: Json, strand: Strand | None) -> None:
        family = strand.family if strand else BY_PART_TYPE.get(as_text(part.get("type")))
        if family is None or (strand and strand.part_done):
            return
        text = as_text(part.get(family.text_key))
        if not strand and item.kind is PartKind.REASONING and not item.made_by:
            self._choice.add_reasoning({"text": text}, "text")  # Reasoning need not be streamed.
            return
        strand = strand or self.strand(item, family, len(item.strands) + limits.PARTS)
        if not strand.text_done:
            self._catch_up(item, strand, text)
        if item.kind is PartKind.TEXT or item.made_by:
            self._close_text(item, strand)
            if family.part_stem:
                whole = dict(part) or family.part("".join(strand.received))
                self._supply(item, strand, f"{family.part_stem}.done", part=whole)

    def _close_text(self, item: Item, strand: Strand) -> None:
        if not strand.text_done and (item.kind is PartKind.TEXT or item.made_by):
            whole = {strand.family.text_key: "".join(strand.received)}
            strand.text_done = self._supply(item, strand, f"{strand.family.stem}.done", **whole)

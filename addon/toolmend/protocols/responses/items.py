"""Reads the output items of a Responses stream, and supplies the events that an item lacks."""

from abc import ABC
from copy import deepcopy
from itertools import zip_longest

from ... import limits
from ...core import Call, Event, Ledger
from ...jsontext import Json, as_count, as_object, as_objects, as_text
from ...rules import Rule
from ..codec import CodecSettings
from ..model import Request, argument_text
from ..parts import Kind, PartsCodec
from .grammar import BY_CALL_TYPE, BY_PART_TYPE, ITEM_ADDED, ITEM_DONE, OUTPUT_TEXT, REASONING_TEXT, Family
from .item import KINDS, Item, Strand, is_runnable
from .registry import Registry, is_phantom


class ItemReader(PartsCodec[Item], ABC):
    def __init__(self, request: Request, ledger: Ledger, settings: CodecSettings) -> None:
        super().__init__(request, ledger, settings)
        self._registry = Registry(self._ids.mint)

    def _read_added(self, event: Event) -> None:
        copy = event.data["item"] = as_object(event.data.get("item"))
        slot = as_count(event.data.get("output_index"))
        if twin := self._registry.already_open(copy):
            twin.learn(copy)
            self.ledger.drop(event, Rule.EVENT_REPEATED)
            return
        if (earlier := self._registry.by_slot.get(slot)) and not earlier.call:
            self._close(earlier)
        self._open_item(event, copy, slot)

    def _open_item(self, event: Event, copy: Json, slot: int | None) -> Item:
        item_type = as_text(copy.get("type"))
        item = Item(KINDS.get(item_type, Kind.OPAQUE), type=item_type, id=as_text(copy.get("id")), slot=slot)
        if item.kind is Kind.CALL:
            item.call = self.turn.roster.open(Call(freeform=item_type == "custom_tool_call"))
        item.learn(copy)
        item.runnable = is_runnable(copy)
        self._registry.add(item)
        return self._open(item, event)

    def _supply_item(self, copy: Json, slot: object) -> Item:
        """Open an item that the upstream never added."""
        opening = {key: value for key, value in copy.items() if key != "content"}
        opening |= {"status": "in_progress"} if "status" in copy else {}
        if family := BY_CALL_TYPE.get(as_text(copy.get("type"))):
            opening[family.text_key] = ""
        elif copy.get("type") == "message":
            opening |= {"role": "assistant", "content": []}
        elif copy.get("type") == "reasoning":
            opening["summary"] = []
        event = self._make({"type": ITEM_ADDED, "item": opening}, Rule.EVENT_MISSING)
        item = self._open_item(event, opening, as_count(slot))
        item.made_by = Rule.EVENT_MISSING
        return item

    def _owner(self, event: Event, family: Family, *, has_text: bool) -> Item | None:
        """The open item for an event about a text. A stray event with no text is dropped."""
        data = event.data
        item = self._registry.find(data.get("item_id"), data.get("output_index"), family.item_type)
        late = item and item.call and has_text and "delta" in data and data.get("item_id") in (None, item.id)
        if item and item.closing and late:
            self.ledger.drop(item.closing, Rule.EVENT_REPEATED)  # It came too soon, and is still held.
            item.closing = None
        if item and not item.closing:
            return item
        if not has_text or (item and "delta" not in data):
            self.ledger.drop(event, Rule.EVENT_REPEATED)
            return None
        return self._supply_item({"type": family.item_type, "id": data.get("item_id")}, data.get("output_index"))

    def _strand(self, item: Item, family: Family, index: object, added: Event | None = None) -> Strand:
        key = family.list_key, as_count(index) or 0
        strand = item.strands.get(key)
        if strand and strand.family is family:
            if added:
                self.ledger.drop(added, Rule.EVENT_REPEATED)
            return strand
        if len(item.strands) >= limits.PARTS:
            raise limits.LimitError("parts in one item", limits.PARTS)
        if strand:
            item.strands[family.list_key, -1 - len(item.strands)] = item.strands.pop(key)
        strand = item.strands[key] = Strand(family, len(item.strands_in(family.list_key)))
        if added:
            self._queue(added, item, strand)
        elif family.part_stem:
            self._supply(item, strand, f"{family.part_stem}.added", part=family.part(""))
        return strand

    def _queue(self, event: Event, item: Item, strand: Strand) -> Event:
        event.owner, event.place = item, strand
        self.outbox.queue.append(event)
        return event

    def _supply(self, item: Item, strand: Strand, kind: str, **fields: object) -> Event:
        return self._queue(self._make({"type": kind, **fields}, Rule.EVENT_MISSING), item, strand)

    def _read_delta(self, event: Event, family: Family) -> None:
        data = event.data
        if type(data.get("delta")) is not str:
            rule = Rule.ARGUMENTS_OBJECT if data.get("delta") else Rule.FIELD_MISSING
            self.ledger.set(event, data, "delta", argument_text(data.get("delta")), rule)
        if item := self._owner(event, family, has_text=bool(data["delta"])):
            strand = self._strand(item, family, data.get(family.index_key))
            if item.call and strand.text_done and data["delta"]:
                self.ledger.drop(strand.text_done, Rule.EVENT_REPEATED)
                strand.text_done = None
            self._add_delta(self._queue(event, item, strand), item, strand)

    def _add_delta(self, event: Event, item: Item, strand: Strand) -> None:
        strand.received.append(event.data["delta"])
        if item.call:
            if self.turn.add_arguments(item.call, event, event.data, "delta"):
                self._let_open(item)
        elif strand.family is OUTPUT_TEXT or item.kind is Kind.REASONING:
            self._add_text(item, event, event.data, "delta")
        elif not self.turn.holds_text:
            self._show()

    def _catch_up(self, item: Item, strand: Strand, whole: str) -> None:
        """Send as a delta the end of a text that only a closing copy holds."""
        received = "".join(strand.received)
        if not whole.startswith(received) or not (rest := whole[len(received) :]):
            return
        if item.kind is Kind.TEXT or item.made_by:
            self._add_delta(self._supply(item, strand, f"{strand.family.stem}.delta", delta=rest), item, strand)
        else:
            strand.received.append(rest)
            self.turn.add_reasoning(rest)

    def _read_text_done(self, event: Event, family: Family) -> None:
        text = argument_text(event.data.get(family.text_key))
        if not (item := self._owner(event, family, has_text=bool(text))):
            return
        strand = self._strand(item, family, event.data.get(family.index_key))
        if item.call:
            item.call.copies.append(text)
            item.call.name = item.call.name or as_text(event.data.get("name"))
            event.waits += 1
        if strand.text_done:
            self.ledger.drop(event, Rule.EVENT_REPEATED)
            return
        if not item.call:
            self._catch_up(item, strand, text)
        strand.text_done = self._queue(event, item, strand)

    def _read_part(self, event: Event, *, done: bool) -> None:
        part = as_object(event.data.get("part"))
        if (family := BY_PART_TYPE.get(as_text(part.get("type")))) is None:
            self._read_other(event)
            return
        text, index = as_text(part.get(family.text_key)), event.data.get(family.index_key)
        if not (item := self._owner(event, family, has_text=bool(text) or not done)):
            return
        if not done:
            self.ledger.set(event, part, family.text_key, "", Rule.FIELD_MISSING)
        strand = self._strand(item, family, index, None if done else event)
        if done and strand.part_done:
            self.ledger.drop(event, Rule.EVENT_REPEATED)
        elif done:
            self._catch_up(item, strand, text)
            self._close_text(item, strand)
            strand.part_done = True
            self._queue(event, item, strand)

    def _read_other(self, event: Event) -> None:
        """Read an event of no known family. Only its item's number and id may change."""
        if "output_index" in event.data:
            event.owner = self._registry.find(event.data.get("item_id"), event.data["output_index"], "")
        self.outbox.queue.append(event)

    def _read_item_done(self, event: Event) -> None:
        copy = event.data["item"] = as_object(event.data.get("item"))
        item = self._registry.closed_by(copy, event.data.get("output_index"))
        if item and item.closing:
            item.learn(copy)
            self.ledger.drop(event, Rule.EVENT_REPEATED)
        elif item or not is_phantom(copy):
            self._close(item or self._supply_item(copy, event.data.get("output_index")), copy, event)
        else:
            self.ledger.drop(event, Rule.EVENT_REPEATED)

    def _close(self, item: Item, copy: Json | None = None, done: Event | None = None) -> None:
        if item.closing:
            return
        if copy is None:
            copy = item.whole()
            if item.call and item.call.freeform and not any(item.call.copies):
                item.call.cut = True  # Free text has no closing brace to show that it is whole.
        else:
            item.learn(copy)
        for list_key in ("summary", "content") if item.kind in (Kind.TEXT, Kind.REASONING) else ():
            for part, strand in zip_longest(as_objects(copy.get(list_key)), item.strands_in(list_key)):
                self._close_part(item, part or {}, strand)
        item.closing = done or self._make({"type": ITEM_DONE, "item": deepcopy(copy)}, Rule.EVENT_MISSING)
        item.closing.owner = item
        item.closing.waits += bool(item.call) or item.runnable  # Codex runs it on this event, whatever follows.
        queue = self.outbox.queue
        if item.call and not done:  # Ahead of later items, because clients run calls in the order of these events.
            own = (at + 1 for at, event in enumerate(queue) if event.owner is item)
            queue.insert(max(own, default=0), item.closing)
        else:
            queue.append(item.closing)

    def _close_part(self, item: Item, part: Json, strand: Strand | None) -> None:
        family = strand.family if strand else BY_PART_TYPE.get(as_text(part.get("type")))
        if family is None or (strand and strand.part_done):
            return
        text = as_text(part.get(family.text_key))
        if not strand and item.kind is Kind.REASONING and not item.made_by:
            self.turn.add_reasoning(text)  # Reasoning need not be streamed.
            return
        strand = strand or self._strand(item, family, len(item.strands) + limits.PARTS)
        if not strand.text_done:
            self._catch_up(item, strand, text)
        if item.kind is Kind.TEXT or item.made_by:
            self._close_text(item, strand)
            if family.part_stem:
                whole = dict(part) or family.part("".join(strand.received))
                self._supply(item, strand, f"{family.part_stem}.done", part=whole)

    def _close_text(self, item: Item, strand: Strand) -> None:
        if not strand.text_done and (item.kind is Kind.TEXT or item.made_by):
            whole = {strand.family.text_key: "".join(strand.received)}
            strand.text_done = self._supply(item, strand, f"{strand.family.stem}.done", **whole)

    def _write_call(self, part: Item, call: Call, unsent: str) -> None:
        family = BY_CALL_TYPE[part.type]
        strand = self._strand(part, family, 0)
        made = []
        if unsent:
            made.append(self._make({"type": f"{family.stem}.delta", "delta": unsent}, *call.rules, owner=part))
        if not strand.text_done:
            done = {"type": f"{family.stem}.done", family.text_key: call.arguments}
            made.append(self._make(done, Rule.EVENT_MISSING, owner=part))
        for event in made:
            event.place = strand
        self._insert_before(strand.text_done or part.closing, made)

    def _events_for_call(self, call: Call) -> list[Event]:
        family = BY_CALL_TYPE["custom_tool_call" if call.freeform else "function_call"]
        copy = {"type": family.item_type, "call_id": call.id, "name": call.name}
        copy |= {"namespace": call.namespace} if call.namespace else {}
        whole = {family.text_key: call.arguments}
        return self._whole_item(copy, family, call.arguments, {family.text_key: ""}, whole, call.all_rules)

    def _events_for_reasoning(self, text: str) -> list[Event]:
        copy, whole = {"type": "reasoning", "summary": []}, {"content": [REASONING_TEXT.part(text)]}
        return self._whole_item(copy, REASONING_TEXT, text, {}, whole, [Rule.MARKUP_FRAMING])

    def _whole_item(
        self, copy: Json, family: Family, text: str, blank: Json, whole: Json, rules: list[Rule]
    ) -> list[Event]:
        item = Item(Kind.OPAQUE, id=self._registry.new_id(KINDS[family.item_type]))
        copy = {"id": item.id, **copy}
        events: list[Json] = [
            {"type": ITEM_ADDED, "item": copy | blank | {"status": "in_progress"}},
            {"type": f"{family.stem}.delta", "delta": text},
            {"type": f"{family.stem}.done", family.text_key: text},
            {"type": ITEM_DONE, "item": copy | whole | {"status": "completed"}},
        ]
        made = self._as_made_part(item, events, rules)
        made[1].place = made[2].place = Strand(family)
        item.closing = made[-1]
        return made

    def _text_of(self, event: Event) -> str | None:
        if strand := event.place:
            return event.data.get("delta", "") if strand.family is OUTPUT_TEXT else None
        return "" if "item" in event.data else None

"""Reads the content blocks of a Messages stream: which delta belongs to which, and when each closes."""

from abc import ABC
from dataclasses import dataclass, field

from ...core import Call, Event, Failure, Ledger
from ...jsontext import Json, as_count, as_object, as_text
from ...rules import Rule
from ..codec import CodecSettings, DamagedError, Inlet
from ..model import Request, argument_text, is_from_code
from ..parts import Kind, Part, PartsCodec
from .document import DELTAS, block_events, delta_event, delta_type, start_event, stop_event

_KINDS = {"text": Kind.TEXT, "thinking": Kind.REASONING, "tool_use": Kind.CALL}


@dataclass(eq=False)
class Block(Part):
    fields: Json = field(default_factory=dict)  # The `content_block` of its start.
    slot: int | None = None  # The upstream's index for it.
    guest: "Block | None" = None  # The block made for deltas of another type that came under its index.
    queued: list[Event] = field(default_factory=list)  # Such deltas, if this is a call that is still open.


class BlockReader(PartsCodec[Block], ABC):
    blank_is_valid = True

    def __init__(self, request: Request, ledger: Ledger, settings: CodecSettings) -> None:
        super().__init__(request, ledger, settings)
        self._slots: dict[int | None, Block] = {}

    def _read_start(self, event: Event) -> None:
        fields, slot = as_object(event.data.get("content_block")), as_count(event.data.get("index"))
        if earlier := self._slots.get(slot):
            same = all(earlier.fields.get(key) == fields.get(key) for key in ("type", "id", "name"))
            if same and not earlier.closing and not any(map(fields.get, ("text", "thinking", "input"))):
                self.ledger.drop(event, Rule.EVENT_REPEATED)
                return
            self._close(earlier)
        self._close_supplied()
        self._slots[slot] = self._slots[None] = self._open_block(event, fields, slot)

    def _open_block(self, event: Event, fields: Json, slot: int | None) -> Block:
        block_type = as_text(fields.get("type"))
        block = Block(_KINDS.get(block_type, Kind.OPAQUE), fields=fields, slot=slot)
        if block.kind is Kind.CALL:
            block.call = self.turn.roster.open(Call(as_text(fields.get("id")), as_text(fields.get("name"))))
            block.call.namespace = as_text(fields.get("toolset_name"))
            block.call.from_code = is_from_code(fields)
            if fields.get("input"):
                block.call.copies.append(argument_text(fields["input"]))
            else:
                self.ledger.set(event, fields, "input", {}, Rule.FIELD_MISSING)
        self._open(block, event)
        if block.kind in (Kind.TEXT, Kind.REASONING):
            for key in (block_type, "signature") if block.kind is Kind.REASONING else (block_type,):
                self.ledger.set(event, fields, key, as_text(fields.get(key)), Rule.FIELD_MISSING)
            self._add_text(block, event, fields, block_type)
        return block

    def _read_delta(self, event: Event) -> None:
        delta = as_object(event.data.get("delta"))
        slot = event.data.get("index")
        block = self._slots.get(slot if type(slot) is int else None)
        if not (kind := as_text(delta.get("type"))) and (kind := delta_type(delta)):
            self.ledger.set(event, delta, "type", kind, Rule.FIELD_MISSING)
        if kind not in DELTAS or (block and block.kind is Kind.OPAQUE and kind == "input_json_delta"):
            if block and block.call and (not kind or "partial_json" in delta):
                raise DamagedError(event.data)  # Clients would skip it, and might run what is left.
            event.owner = block
            self.outbox.queue.append(event)
            return
        block_type, key = DELTAS[kind]
        if type(delta.get(key)) is not str:
            rule = Rule.ARGUMENTS_OBJECT if delta.get(key) else Rule.FIELD_MISSING
            self.ledger.set(event, delta, key, argument_text(delta.get(key)), rule)
        if not block or block.closing or block.kind is not _KINDS[block_type]:
            block = self._rehouse(event, block, block_type, bool(delta[key]))
        if block is None:
            return
        event.owner = block
        self.outbox.queue.append(event)
        if block.call:
            if self.turn.add_arguments(block.call, event, delta, key):
                self._write_header(block, block.call)
                self._let_open(block)
        elif key != "signature":
            self._add_text(block, event, delta, key)

    def _rehouse(self, event: Event, host: Block | None, block_type: str, has_text: bool) -> Block | None:
        """Trust a delta that does not fit the block it names. Returns its block, unless it is dealt with."""
        kind, slot = _KINDS[block_type], as_count(event.data.get("index"))
        if not has_text:
            self.ledger.drop(event, Rule.DELTA_MISPLACED)
            return None
        if kind is Kind.CALL:
            return self._call_for(event, host)
        if host and host.call and not host.closing:
            host.queued.append(event)
            self.ledger.change(event, Rule.DELTA_MISPLACED)
            return None
        if host:
            self.ledger.change(event, Rule.DELTA_MISPLACED)
        guest = host.guest if host else None
        if guest and guest.kind is kind and not guest.closing:
            return guest
        self._close_supplied()
        rule = Rule.DELTA_MISPLACED if host else Rule.EVENT_MISSING
        fields = {"type": block_type, block_type: ""} | ({"signature": ""} if kind is Kind.REASONING else {})
        block = self._open_block(self._make(start_event(fields), rule), fields, slot)
        block.made_by = rule
        if host:
            host.guest = block
        else:
            self._slots[slot] = block
        return block

    def _call_for(self, event: Event, host: Block | None) -> Block | None:
        """The call that stray arguments can only belong to."""
        open_calls = [block for block in self.parts if block.call and not block.closing]
        block = host if host and host.call else open_calls[0] if len(open_calls) == 1 else None
        if block is None:
            message = "The upstream sent arguments for a tool call that it never named, so toolmend withheld it."
            self.fail(Failure(Rule.TRUNCATED_CALL, message))
            return None
        if block.closing:  # Its stop came too soon, and is still held.
            self.ledger.drop(block.closing, Rule.DELTA_MISPLACED)
            block.closing = None
        self.ledger.change(event, Rule.DELTA_MISPLACED)
        return block

    def _read_stop(self, event: Event) -> None:
        block = self._slots.get(as_count(event.data.get("index")))
        if block is None or block.closing:
            self.ledger.drop(event, Rule.EVENT_REPEATED)
            if block and block.guest:
                self._close(block.guest)
        else:
            self._close(block, event)

    def _close(self, block: Block, stop: Event | None = None) -> None:
        if block.closing:
            return
        block.closing = stop or self._make(stop_event(), block.made_by or Rule.EVENT_MISSING)
        block.closing.owner = block
        block.closing.waits += bool(block.call)  # A call's stop is the point of no return.
        self.outbox.queue.append(block.closing)
        self._free_queued(block)
        if block.guest:
            self._close(block.guest)

    def _close_supplied(self) -> None:
        """A block that the upstream never started lasts until the next one does."""
        if self.parts and self.parts[-1].made_by:
            self._close(self.parts[-1])

    def _free_queued(self, block: Block) -> None:
        queued, block.queued = block.queued, []
        slots, self._slots = self._slots, {as_count(event.data.get("index")): block for event in queued}
        for event in queued:
            self._read_delta(event)
        self._slots = slots

    def _write_header(self, block: Block, call: Call) -> None:
        if event := block.opening:
            self.ledger.set(event, block.fields, "id", call.id, call.id_rule or Rule.FIELD_MISSING)
            self.ledger.set(event, block.fields, "name", call.name, call.name_rule or Rule.FIELD_MISSING)
            self.ledger.set(event, block.fields, "input", {}, Rule.ARGUMENTS_MISPLACED)

    def _write_call(self, part: Block, call: Call, unsent: str) -> None:
        if call.from_code and call.rules == [Rule.ARGUMENTS_MISPLACED] and not call.id_rule:
            return  # Anthropic itself sends calls that are made from code this way.
        self._write_header(part, call)
        if unsent:
            delta = self._make(delta_event("input_json_delta", unsent), *call.rules, owner=part)
            self._insert_before(part.closing, [delta])

    def _events_for_call(self, call: Call) -> list[Event]:
        fields = {"type": "tool_use", "id": call.id, "name": call.name, "input": {}}
        return self._as_made_part(Block(Kind.CALL), block_events(fields, arguments=call.arguments), call.all_rules)

    def _events_for_reasoning(self, text: str) -> list[Event]:
        events = block_events({"type": "thinking", "thinking": text, "signature": ""})
        made = self._as_made_part(block := Block(Kind.REASONING), events, [Rule.MARKUP_FRAMING])
        block.closing = made[-1]
        return made

    def _text_of(self, event: Event) -> str | None:
        holder = as_object(event.data.get("delta") or event.data.get("content_block"))
        return holder.get("text") if holder else ""

    def _inlet_of(self, event: Event) -> Inlet | None:
        block, delta = event.owner, as_object(event.data.get("delta"))
        _, key = DELTAS.get(as_text(delta.get("type")), ("", "signature"))
        if key == "signature" or not block or block.kind is Kind.OPAQUE:
            return None
        return Inlet(key, delta[key], block.call.let_pass if block.call else self.turn.taker(reasoning=key != "text"))

    def _carries_only_text(self, event: Event) -> bool:
        return event.waits == 1 and event.data.get("type") == "content_block_delta"

"""Reads the content blocks of a Messages stream: which delta belongs to which, and when each closes."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from ...core import Event, ReceivedCall, ReplyError, Workspace
from ...jsontext import Json, as_count, as_object, as_text
from ...rules import Rule
from .. import typed_events
from ..faults import damage
from ..model import argument_text, is_from_code
from ..parts import PartKind, PartList, ReplyPart
from .document import DELTAS, block_events, delta_type, start_event, stop_event

_KINDS = {"text": PartKind.TEXT, "thinking": PartKind.REASONING, "tool_use": PartKind.CALL}


@dataclass(eq=False)
class ContentBlock(ReplyPart):
    fields: Json = field(default_factory=dict)  # The `content_block` of its start.
    guest: "ContentBlock | None" = None  # The block made for deltas of another type that came under its index.
    queued: list[Event] = field(default_factory=list)  # Such deltas, if this is a call that is still open.
    deltas: list[Json] = field(default_factory=list)  # Those of a thinking block, which a server may need back.

    def whole(self) -> Json:
        pieces = [self.fields, *self.deltas]
        keys = [key for key in ("thinking", "signature") if key in self.fields]
        return self.fields | {key: "".join(as_text(piece.get(key)) for piece in pieces) for key in keys}


class BlockReader:
    def __init__(self, workspace: Workspace) -> None:
        self.parts = PartList(workspace, _thinking_block)
        self._changes, self._queue = workspace.changes, workspace.queue
        self._slots: dict[int | None, ContentBlock] = {}  # By the upstream's index. None stands for the latest.

    def read_start(self, event: Event) -> None:
        fields, slot = as_object(event.data.get("content_block")), as_count(event.data.get("index"))
        if earlier := self._slots.get(slot):
            same = all(earlier.fields.get(key) == fields.get(key) for key in ("type", "id", "name"))
            if same and not earlier.closing and not any(map(fields.get, ("text", "thinking", "input"))):
                self._changes.drop(event, Rule.EVENT_REPEATED)
                return
            self.close(earlier)
        self._close_supplied()
        self._slots[slot] = self._slots[None] = self._open(event, fields)

    def read_delta(self, event: Event) -> None:
        self._read_delta(event, self._slots.get(as_count(event.data.get("index"))))

    def read_stop(self, event: Event) -> None:
        block = self._slots.get(as_count(event.data.get("index")))
        if block and not block.closing:
            self.close(block, event)
            return
        self._changes.drop(event, Rule.EVENT_REPEATED)
        if block and block.guest:
            self.close(block.guest)

    def close(self, block: ContentBlock, stop: Event | None = None) -> None:
        if block.closing:
            return
        stop = stop or typed_events.make(self._changes, stop_event(), block.made_by or Rule.EVENT_MISSING)
        self.parts.set_closing(block, stop)
        self._queue.send(stop)
        queued, block.queued = block.queued, []
        for event in queued:
            self._read_delta(event, block)
        if block.guest:
            self.close(block.guest)

    def _open(self, event: Event, fields: Json) -> ContentBlock:
        block_type = as_text(fields.get("type"))
        block = ContentBlock(_KINDS.get(block_type, PartKind.OPAQUE), fields=fields)
        if block.kind is PartKind.CALL:
            block.call = self._open_call(event, fields)
        self.parts.open(block, event)
        self.parts.choice.has_other_output |= block.kind is PartKind.OPAQUE and block_type != "redacted_thinking"
        if block.kind in (PartKind.TEXT, PartKind.REASONING):
            for key in (block_type, "signature") if block.kind is PartKind.REASONING else (block_type,):
                self._changes.set(event, fields, key, as_text(fields.get(key)), Rule.FIELD_MISSING)
            self.parts.add_text(block, event, fields, block_type)
        return block

    def _open_call(self, event: Event, fields: Json) -> ReceivedCall:
        call_id, name, toolset = (as_text(fields.get(key)) for key in ("id", "name", "toolset_name"))
        call = self.parts.choice.router.open(ReceivedCall(call_id, name, toolset, from_code=is_from_code(fields)))
        if fields.get("input"):
            call.copies.append(argument_text(fields["input"]))
        else:
            self._changes.set(event, fields, "input", {}, Rule.FIELD_MISSING)
        return call

    def _read_delta(self, event: Event, block: ContentBlock | None) -> None:
        delta = as_object(event.data.get("delta"))
        if not (kind := as_text(delta.get("type"))) and (kind := delta_type(delta)):
            self._changes.set(event, delta, "type", kind, Rule.FIELD_MISSING)
        is_server_tools = block and block.kind is PartKind.OPAQUE and kind == "input_json_delta"
        if kind not in DELTAS or is_server_tools:
            if block and block.call and (not kind or "partial_json" in delta):
                raise damage(event.data)  # Clients would skip it, and might run what is left.
            self.parts.send(event, block)
            if is_server_tools and "partial_json" in delta:
                self.parts.choice.add_unread(delta, "partial_json")
            return
        block_type, key = DELTAS[kind]
        if type(delta.get(key)) is not str:
            rule = Rule.ARGUMENTS_OBJECT if delta.get(key) else Rule.FIELD_MISSING
            self._changes.set(event, delta, key, argument_text(delta.get(key)), rule)
        if not block or block.closing or block.kind is not _KINDS[block_type]:
            block = self._rehouse(event, block, block_type, has_text=bool(delta[key]))
        if block:
            self._add_delta(block, event, delta, key)

    def _add_delta(self, block: ContentBlock, event: Event, delta: Json, key: str) -> None:
        self.parts.send(event, block)
        if block.call:
            self.parts.choice.add_arguments(block.call, event, delta, key)
            return
        if block.kind is PartKind.REASONING:
            block.deltas.append(delta)
        if key != "signature":
            self.parts.add_text(block, event, delta, key)

    def _rehouse(
        self, event: Event, host: ContentBlock | None, block_type: str, *, has_text: bool
    ) -> ContentBlock | None:
        """Trust a delta that does not fit the block it names. Returns its block, unless it is dealt with."""
        kind = _KINDS[block_type]
        if not has_text:
            self._changes.drop(event, Rule.DELTA_MISPLACED)
            return None
        if kind is PartKind.CALL:
            return self._call_for(event, host)
        if host is None:
            block = self._slots[as_count(event.data.get("index"))] = self._supply(block_type, Rule.EVENT_MISSING)
            return block
        self._changes.edited(event, Rule.DELTA_MISPLACED)
        if host.call and not host.closing:  # To close the call now would cut it.
            host.queued.append(event)
            return None
        if not host.guest or host.guest.kind is not kind or host.guest.closing:
            host.guest = self._supply(block_type, Rule.DELTA_MISPLACED)
        return host.guest

    def _call_for(self, event: Event, host: ContentBlock | None) -> ContentBlock:
        """The call that stray arguments can only belong to."""
        open_calls = [block for block in self.parts.all if block.call and not block.closing]
        if host and host.call:
            block = host
        elif len(open_calls) == 1:
            block = open_calls[0]
        else:
            message = "The upstream sent arguments for a tool call that it never named, so toolmend withheld it."
            raise ReplyError(Rule.TRUNCATED_CALL, message)
        if block.closing:  # Its stop came too soon, and is still held.
            self._changes.drop(block.closing, Rule.DELTA_MISPLACED)
            block.closing = None
        self._changes.edited(event, Rule.DELTA_MISPLACED)
        return block

    def _supply(self, block_type: str, rule: Rule) -> ContentBlock:
        self._close_supplied()
        fields = {"type": block_type, block_type: ""} | ({"signature": ""} if block_type == "thinking" else {})
        block = self._open(typed_events.make(self._changes, start_event(fields), rule), fields)
        block.made_by = rule
        return block

    def _close_supplied(self) -> None:
        """A block that the upstream never started lasts until the next one does."""
        if self.parts.all and self.parts.all[-1].made_by:
            self.close(self.parts.all[-1])


def _thinking_block(text: str) -> tuple[ContentBlock, Iterable[Json]]:
    return ContentBlock(PartKind.REASONING), block_events({"type": "thinking", "thinking": text, "signature": ""})

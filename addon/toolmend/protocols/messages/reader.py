"""Reads the beginning and the end of a Messages stream, and hands on the blocks between them."""

from collections.abc import Sequence
from dataclasses import replace

from ...core import Ending, Event, Finish, HoldReason, QueueHold, ReplyError, ReplyReader, Workspace
from ...jsontext import Json, as_count, as_object, as_objects, as_text
from ...rules import Rule
from .. import finishes, typed_events
from ..faults import damage, reported
from ..model import Request, is_from_code
from .blocks import BlockReader
from .document import block_events

_FINISHES = {
    **dict.fromkeys(("end_turn", "stop_sequence", "tool_use"), Finish.NORMAL),
    **dict.fromkeys(("pause_turn", "server_timeout", "compaction"), Finish.PAUSED),
    **dict.fromkeys(("max_tokens", "model_context_window_exceeded"), Finish.LENGTH),
    **dict.fromkeys(("refusal", "schema_enforcement_failed"), Finish.FILTERED),
}
_FROM_CHAT = {"stop": "end_turn", "tool_calls": "tool_use", "length": "max_tokens", "content_filter": "refusal"}
_CLOSING_EVENTS = ("content_block_stop", "message_delta", "message_stop")
_BODY_EVENTS = ("content_block_start", "content_block_delta", *_CLOSING_EVENTS)


class MessagesReader(ReplyReader):
    def __init__(self, request: Request, workspace: Workspace) -> None:
        self.blocks = BlockReader(workspace)
        self.choices = [self.blocks.parts.choice]
        self.has_started = False
        self.usage: Json = {}  # The latest counts.
        self.finish: Event | None = None  # The `message_delta` that holds the stop reason.
        self.stop: Event | None = None
        self.whole_start: QueueHold | None = None  # On a start that holds the whole message.
        self._request, self._workspace = request, workspace
        self._changes, self._queue = workspace.changes, workspace.queue
        self._went_on = False  # More came after the finish, so only `message_stop` can be believed.

    @property
    def output_tokens(self) -> int:
        return as_count(self.usage.get("output_tokens")) or 0

    def read(self, event: Event) -> Sequence[Ending] | None:
        kind = typed_events.type_of(event, self._changes)
        self.blocks.parts.show_if_closed()
        if self.whole_start and kind != "ping":
            if kind == "message_stop":
                self.stop = event
                return [Ending(Finish.PAUSED)]
            self._unpack_whole_start(self.whole_start)
        if kind in _BODY_EVENTS:
            self.start()
            return self._read_body(event, kind)
        if kind == "error":
            raise ReplyError.of(reported(event.data, event))
        if kind == "message_start":
            self._read_start(event)
        elif "partial_json" in as_object(event.data.get("delta")):
            raise damage(event.data)
        else:
            self._queue.send(event)
        return None

    def read_end_marker(self, event: Event) -> Sequence[Ending]:
        self._changes.drop(event, Rule.DONE_MARKER)
        if self.whole_start:
            self._unpack_whole_start(self.whole_start)
        return self._endings()

    def read_end_of_body(self) -> Sequence[Ending]:
        if self.has_started and (self.finish is None or self._went_on):
            return [Ending(Finish.CUT)]
        return self._endings()

    def read_late(self, event: Event) -> None:
        typed_events.read_late(event, self._workspace, own=("message_", "content_block_"), closing=_CLOSING_EVENTS)

    def start(self) -> None:
        """Supply the start of the message, unless it has come."""
        if not self.has_started:
            self._read_start(
                typed_events.make(self._changes, {"type": "message_start", "message": {}}, Rule.EVENT_MISSING)
            )

    def _read_body(self, event: Event, kind: str) -> Sequence[Ending] | None:
        if kind == "content_block_delta":
            self._went_on = True
            self.blocks.read_delta(event)
        elif kind == "content_block_start":
            self._went_on = True
            self.blocks.read_start(event)
        elif kind == "content_block_stop":
            self.blocks.read_stop(event)
        elif kind == "message_delta":
            self._read_message_delta(event)
        else:
            self.stop = event
            return self._endings()
        return None

    def _read_start(self, event: Event) -> None:
        message = event.data["message"] = as_object(event.data.get("message"))
        if self.has_started:
            self._changes.drop(event, Rule.EVENT_REPEATED)
            if self.blocks.parts.all:
                raise ReplyError(Rule.REPLY_RESTARTED, "The upstream began a second message inside the first.")
            return
        self.has_started = True
        rule = Rule.FIELD_MISSING if event.raw else Rule.EVENT_MISSING
        self._mend_start(event, message, rule)
        self._queue.send(event)
        content = message.get("content")
        if message.get("stop_reason") and isinstance(content, list) and all(map(is_from_code, as_objects(content))):
            # Anthropic sends each later step of a program so, and then only the stop.
            self.whole_start = self._queue.hold(event, HoldReason.FINISH)
        else:
            self._unpack(event, rule)

    def _mend_start(self, event: Event, message: Json, rule: Rule) -> None:
        ids = self._workspace.ids
        ids.reply_id = as_text(message.get("id"))
        self.usage = message["usage"] = as_object(message.get("usage"))
        defaults = {"type": "message", "role": "assistant", "model": self._request.model}
        for key, value in (defaults | {"id": ids.reply_id or f"msg_{ids.mint()}"}).items():
            self._changes.set(event, message, key, as_text(message.get(key)) or value, rule)
        for key in ("input_tokens", "output_tokens"):
            self._changes.set(event, self.usage, key, as_count(self.usage.get(key)) or 0, rule)

    def _unpack_whole_start(self, hold: QueueHold) -> None:
        self.whole_start = None
        self._unpack(hold.event, Rule.FIELD_MISSING)
        self._queue.release(hold)

    def _unpack(self, start: Event, rule: Rule) -> None:
        """Play out the blocks that stand in the start of the message."""
        blocks = as_objects(start.data["message"].get("content"))
        self._changes.set(start, start.data["message"], "content", [], Rule.DELTA_MISPLACED if blocks else rule)
        for index, block in enumerate(blocks):
            for data in block_events(block, index):
                self.read(typed_events.make(self._changes, data, Rule.EVENT_MISSING))

    def _read_message_delta(self, event: Event) -> None:
        data = event.data
        self._changes.set(event, data, "delta", as_object(data.get("delta")), Rule.FIELD_MISSING)
        usage = data["usage"] = as_object(data.get("usage"))
        if as_count(usage.get("output_tokens")) is None:  # A made-up zero would overwrite a real count.
            self._changes.set(event, usage, "output_tokens", self.usage["output_tokens"], Rule.FIELD_MISSING)
        self.usage = usage
        if earlier := self.finish:  # Clients take the stop reason from the last of these events.
            self._changes.drop(earlier, Rule.FINISH_EARLY)
            self._changes.edited(event, Rule.FINISH_EARLY)
            data["usage"] = earlier.data["usage"] | usage
            if not data["delta"].get("stop_reason") or _finish_of(earlier) is not Finish.NORMAL:
                data["delta"] |= earlier.data["delta"]
        if data["delta"].get("stop_reason"):
            self.finish, self._went_on = event, False
            self._queue.hold(event, HoldReason.FINISH)
        self._queue.send(event)

    def _endings(self) -> Sequence[Ending]:
        """Close what is open, with the finish last."""
        if not self.has_started:
            raise ReplyError(Rule.DAMAGED_EVENT, "The upstream's reply holds no message.")
        finish = self.finish = self.finish or self._supply_finish()
        for block in list(self.blocks.parts.all):
            self.blocks.close(block)
        self._move_after_blocks(finish)
        at_limit, reason = self._request.spent_by(self.output_tokens), stop_reason(finish)
        ending = Ending(_finish_of(finish), at_limit, reason == "tool_use", is_stated=bool(finish.raw))
        return [replace(ending, may_be_empty=reason == "stop_sequence")]

    def _supply_finish(self) -> Event:
        delta = {"stop_reason": "tool_use" if self.blocks.parts.choice.calls else "end_turn", "stop_sequence": None}
        data = {"type": "message_delta", "delta": delta, "usage": {"output_tokens": self.usage["output_tokens"]}}
        event = typed_events.make(self._changes, data, Rule.FINISH_MISSING)
        self._queue.hold(event, HoldReason.FINISH)
        self._queue.send(event)
        return event

    def _move_after_blocks(self, finish: Event) -> None:
        held = list(self._queue)
        if late := [event for event in held[held.index(finish) :] if event in self.blocks.parts.owners]:
            if any(event.raw for event in late):
                self._changes.edited(finish, Rule.FINISH_EARLY)
            self._queue.move_after(late[-1], finish)


def stop_reason(finish: Event) -> str:
    """In Anthropic's spelling."""
    label = str(finish.data["delta"]["stop_reason"])
    return label if label in _FINISHES else _FROM_CHAT.get(finishes.standard_spelling(label), label)


def _finish_of(event: Event) -> Finish:
    finish = _FINISHES.get(stop_reason(event), Finish.UNKNOWN)
    resumption = as_object(as_object(event.data["delta"].get("stop_details")).get("resumption"))
    return Finish.PAUSED if finish is Finish.LENGTH and resumption.get("token") else finish

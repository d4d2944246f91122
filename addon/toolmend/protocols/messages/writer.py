"""Writes the ending of a Messages reply, and the blocks that the upstream did not send."""

from collections.abc import Sequence

from ... import jsontext
from ...core import (
    CheckedCall,
    Continuation,
    Event,
    Failure,
    Finish,
    FinishedTurn,
    Label,
    Outcome,
    ReplyWriter,
    Workspace,
)
from ...jsontext import Json, as_object, as_objects, as_text
from ...rules import Rule
from ...wire import sse
from .. import typed_events
from ..errors import messages_error
from ..model import Request
from ..parts import PartKind
from .blocks import ContentBlock
from .document import DELTAS, block_events, delta_event
from .reader import MessagesReader, stop_reason

_LABELS = {Label.STOP: "end_turn", Label.CALLS: "tool_use", Label.LENGTH: "max_tokens"}
_PING = sse.encode(jsontext.to_bytes({"type": "ping"}), b"ping")


class MessagesWriter(ReplyWriter):
    def __init__(self, request: Request, workspace: Workspace, reader: MessagesReader) -> None:
        self._reader, self._parts = reader, reader.blocks.parts
        self._changes, self._queue = workspace.changes, workspace.queue

    def prepare(self, event: Event) -> None:
        if (block := self._parts.number(event, "index")) is None:
            return
        if event is block.opening:
            self._write_header(event, block)
        elif event.text_rule and _is_emptied(event.data["delta"]):
            event.dropped = True

    def write_ending(self, outcomes: Sequence[Outcome]) -> None:
        [outcome], reader = outcomes, self._reader
        if outcome.finish is Finish.CUT:
            self._drop_finish(Rule.FINISH_EARLY)
            self._parts.drop_calls(Rule.TRUNCATED_CALL)
            self._parts.show()
            return
        made = self._parts.settle(outcome, _text_of)
        for block in self._parts.all:
            if block.checked and block.checked.unsent and not _stays_in_start(block):
                delta = delta_event("input_json_delta", block.checked.unsent)
                self._queue.insert_before(block.closing, [self._parts.make(block, delta, *block.checked.rules)])
        made += (event for call in outcome.calls if call.made for event in self._call_events(call))
        self._queue.insert_before(reader.finish, made)
        if reader.finish:
            self._write_stop_reason(reader.finish, outcome)
        self._queue.send(reader.stop or typed_events.make(self._changes, {"type": "message_stop"}, Rule.EVENT_MISSING))

    def withdraw(self, rule: Rule) -> None:
        self._drop_finish(rule)
        self._parts.drop_calls(rule)

    def write_error(self, failure: Failure) -> None:
        self._parts.show()
        cause = failure.cause
        if cause and isinstance(as_object(cause.data.get("error")).get("message"), str):
            self._queue.send(cause)
        else:
            self._queue.send(typed_events.make(self._changes, messages_error(failure), failure.rule))

    def write_continuation(self, continuation: Continuation) -> None:
        reader, rule, document = self._reader, continuation.rule, continuation.document
        reader.start()
        for block in list(self._parts.all):
            reader.blocks.close(block)
        self._queue.send(*self._parts.settle_text(_text_of, rule))
        for fields in as_objects(document.get("content")):
            if fields.get("type") == "text":
                fields["text"] = continuation.unsaid(as_text(fields.get("text")))
            if fields.get("text") != "":
                self._queue.send(*self._parts.make_whole(ContentBlock(PartKind.OPAQUE), block_events(fields), [rule]))
        self._queue.send(*(event for call in continuation.calls for event in self._call_events(call)))
        delta = {"stop_reason": document.get("stop_reason", "tool_use"), "stop_sequence": document.get("stop_sequence")}
        counts = as_object(document.get("usage"))
        if not any(counts.values()):  # Made-up zeros would overwrite the first try's input.
            counts = {"output_tokens": 0 if document else reader.output_tokens}
        finish = {"type": "message_delta", "delta": delta, "usage": continuation.usage(counts, "output_tokens")}
        self._queue.send(*(typed_events.make(self._changes, data, rule) for data in (finish, {"type": "message_stop"})))

    def finished_turns(self, outcomes: Sequence[Outcome]) -> list[FinishedTurn]:
        thinking = (block for block in self._parts.all if "thinking" in as_text(block.fields.get("type")))
        return self._parts.finished_turns(outcomes, (block.whole() for block in thinking))

    def keep_alive(self) -> Event:
        return Event(self._changes.now, {}, _PING)

    def can_merge(self, head: Event, last: Event) -> bool:
        is_one_block = self._parts.owners.get(head) is self._parts.owners.get(last)
        return is_one_block and head.data.get("type") == last.data.get("type") == "content_block_delta"

    def _drop_finish(self, rule: Rule) -> None:
        reader = self._reader
        if reader.whole_start:
            start = reader.whole_start.event
            self._changes.set(start, start.data["message"], "content", [], Rule.TRUNCATED_CALL)
        for block in [block for block in self._parts.all if block.queued]:  # Its text is not to be lost with it.
            reader.blocks.close(block)
        if reader.finish:
            self._changes.drop(reader.finish, rule)

    def _write_header(self, event: Event, block: ContentBlock) -> None:
        if (header := block.call and block.call.header) and not _stays_in_start(block):
            self._changes.set(event, block.fields, "id", header.id, header.id_rule or Rule.FIELD_MISSING)
            self._changes.set(event, block.fields, "name", header.name, header.name_rule or Rule.FIELD_MISSING)
            self._changes.set(event, block.fields, "input", {}, Rule.ARGUMENTS_MISPLACED)

    def _write_stop_reason(self, finish: Event, outcome: Outcome) -> None:
        label, rule = stop_reason(finish), Rule.FINISH_NONSTANDARD
        if outcome.relabel:
            label, rule = _LABELS[outcome.relabel[0]], outcome.relabel[1]
        self._changes.set(finish, finish.data["delta"], "stop_reason", label, rule)

    def _call_events(self, call: CheckedCall) -> list[Event]:
        fields = {"type": "tool_use", "id": call.header.id, "name": call.header.name, "input": {}}
        events = block_events(fields, arguments=call.arguments)
        return self._parts.make_whole(ContentBlock(PartKind.CALL), events, call.all_rules)


def _stays_in_start(block: ContentBlock) -> bool:
    """Anthropic itself sends the arguments of a call that is made from code in the start of its block."""
    checked = block.checked
    is_as_sent = checked and checked.rules == (Rule.ARGUMENTS_MISPLACED,) and not checked.header.id_rule
    return bool(is_as_sent and block.call and block.call.from_code)


def _is_emptied(delta: Json) -> bool:
    return not delta[DELTAS[delta["type"]][1]]


def _text_of(event: Event) -> str | None:
    holder = as_object(event.data.get("delta") or event.data.get("content_block"))
    return holder.get("text") if holder else ""

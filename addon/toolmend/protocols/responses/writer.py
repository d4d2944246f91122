"""Writes the ending of a Responses reply, and the items that the upstream did not send."""

from collections.abc import Sequence

from ... import jsontext
from ...core import CheckedCall, Continuation, Event, Failure, FinishedTurn, Label, Outcome, ReplyWriter, Workspace
from ...jsontext import Json, as_count, as_object, as_objects, as_text
from ...rules import Rule
from ...wire import sse
from .. import typed_events
from ..errors import failed_response_error
from ..model import Request
from ..parts import PartKind
from .document import is_call
from .grammar import BY_CALL_TYPE, BY_DELTA, IN_PROGRESS, OUTPUT_TEXT
from .item import Item
from .playing import call_item, continuing_items
from .reader import ResponsesReader
from .stamps import EventStamper


class ResponsesWriter(ReplyWriter):
    def __init__(self, request: Request, workspace: Workspace, reader: ResponsesReader) -> None:
        self._reader, self._items, self._parts = reader, reader.items, reader.items.parts
        self._changes, self._queue = workspace.changes, workspace.queue
        self._stamper = EventStamper(workspace.changes)

    def prepare(self, event: Event) -> None:
        strand = self._items.strands.pop(event, None)
        if item := self._parts.number(event, "output_index"):
            self._stamper.stamp_item_event(event, item, strand)
        elif event is self._reader.ending:
            self._stamper.stamp_output(event, self._parts.all, self._reader.listed)
        if not event.dropped:
            self._stamper.number(event)

    def write_ending(self, outcomes: Sequence[Outcome]) -> None:
        [outcome], ending = outcomes, self._reader.ending
        if ending is None:
            self._parts.drop_calls(Rule.TRUNCATED_CALL)
            self._parts.show()
            return
        made = self._parts.settle(outcome, self._text_of)
        for item in self._parts.all:
            if item.checked:
                self._finish_call(item, item.checked)
        for call in (call for call in outcome.calls if call.made):
            made += self._parts.make_whole(*call_item(self._items.registry, call), call.all_rules)
        if outcome.relabel and outcome.relabel[0] is Label.LENGTH:
            self._reader.set_status(ending, "incomplete", Rule.TRUNCATED_CALL)
            ending.data["response"]["incomplete_details"] = {"reason": "max_output_tokens"}
        self._queue.send(*made, ending)

    def withdraw(self, rule: Rule) -> None:
        """The ending is not among the held events: it becomes the failure."""
        self._parts.drop_calls(rule)

    def write_error(self, failure: Failure) -> None:
        reader, rule = self._reader, failure.rule
        created = reader.start({})
        self._parts.show()
        failed = None if failure.cause is reader.error else failure.cause
        event = failed or reader.ending or self._changes.make({"type": "", "response": dict(created)}, rule)
        response = event.data["response"] = as_object(event.data.get("response"))
        reader.ending = None
        reader.set_status(event, "failed", rule)
        if not isinstance(as_object(response.get("error")).get("message"), str):
            self._changes.set(event, response, "error", failed_response_error(failure), rule)
        harmless = [copy for copy in as_objects(response.get("output")) if not is_call(copy)]
        self._changes.set(event, response, "output", harmless, rule)
        self._queue.send(event)

    def write_continuation(self, continuation: Continuation) -> None:
        reader, rule = self._reader, continuation.rule
        created = reader.start({})
        if reader.error:
            self._changes.drop(reader.error, rule)
        for item in list(self._parts.all):
            self._items.close(item)
        self._queue.send(*self._parts.settle_text(self._text_of, rule))
        for played in continuing_items(self._items.registry, continuation):
            self._queue.send(*self._parts.make_whole(*played, [rule]))
        response: Json = created | continuation.document | {"id": created["id"], "status": "completed", "output": []}
        if counts := as_object(response.get("usage")):
            response["usage"] = continuation.usage(counts, "output_tokens")
        reader.ending = typed_events.make(self._changes, {"type": "response.completed", "response": response}, rule)
        reader.listed = {}
        self._queue.send(reader.ending)

    def finished_turns(self, outcomes: Sequence[Outcome]) -> list[FinishedTurn]:
        items = (item for item in self._parts.all if item.kind is PartKind.REASONING)
        return self._parts.finished_turns(outcomes, (item.sent_copy or item.latest for item in items))

    def keep_alive(self) -> Event:
        """Codex's idle timer ignores comments. The last number is repeated, so that no later event changes."""
        if self._stamper.sequence < 0:
            return Event(self._changes.now, {}, sse.COMMENT)
        data = {"type": IN_PROGRESS, "response": self._reader.created, "sequence_number": self._stamper.sequence}
        return Event(self._changes.now, {}, sse.encode(jsontext.to_bytes(data), IN_PROGRESS.encode()))

    def can_merge(self, head: Event, last: Event) -> bool:
        if not all(
            as_text(each.data.get("type")) in BY_DELTA and not each.data.get("logprobs") for each in (head, last)
        ):
            return False
        first = as_count(head.data.get("sequence_number"))
        is_in_step = last.data.get("sequence_number") == (None if first is None else first + head.count)
        places = ("item_id", "output_index", "content_index")
        return is_in_step and all(head.data.get(key) == last.data.get(key) for key in places)

    def _finish_call(self, item: Item, call: CheckedCall) -> None:
        """Supply the delta and the `.done` event that the call's arguments lack."""
        family = BY_CALL_TYPE[item.type]
        strand, made = self._items.strand(item, family, 0), []
        if call.unsent:
            made.append(self._parts.make(item, {"type": f"{family.stem}.delta", "delta": call.unsent}, *call.rules))
        if not strand.text_done:
            done = {"type": f"{family.stem}.done", family.text_key: call.arguments}
            made.append(self._parts.make(item, done, Rule.EVENT_MISSING))
        self._items.strands |= dict.fromkeys(made, strand)
        self._queue.insert_before(strand.text_done or item.closing, made)

    def _text_of(self, event: Event) -> str | None:
        if strand := self._items.strands.get(event):
            return event.data.get("delta", "") if strand.family is OUTPUT_TEXT else None
        return "" if "item" in event.data else None

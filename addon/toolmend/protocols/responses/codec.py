"""Reads the beginning and the end of a Responses stream, and numbers its events."""

from collections.abc import Iterable

from ... import jsontext
from ...core import Event, Failure, Finish, Ledger
from ...jsontext import Json, as_count, as_object, as_objects, as_text
from ...rules import Rule
from ...wire import sse
from ..codec import CodecSettings, Inlet
from ..model import Request, error_message
from ..parts import Kind
from .document import is_call
from .grammar import BY_DELTA, BY_DONE, ENDINGS, IN_PROGRESS, ITEM_ADDED, ITEM_DONE, OPENINGS, PART_EVENTS, REFUSAL
from .item import Item
from .items import ItemReader
from .registry import is_phantom
from .usage import mend_usage
from .writer import Writer

_INCOMPLETE = {
    "content_filter": Finish.FILTERED,
    **dict.fromkeys(("max_messages", "steered", "reasoning_deadline_exceeded"), Finish.PAUSED),
}


class ResponsesCodec(ItemReader):
    own_events = ("response.",)
    last_events = (ITEM_DONE, "response.completed")

    def __init__(self, request: Request, ledger: Ledger, settings: CodecSettings) -> None:
        super().__init__(request, ledger, settings)
        self._writer = Writer(ledger)
        self._created: Json | None = None
        self._ending: Event | None = None
        self._listed: dict[Item, Json] = {}  # The copies in the ending's `output`.
        self._error: Failure | None = None  # An `error` event came, and only `response.failed` may follow.

    @property
    def finished(self) -> bool:
        return self.ended

    def _read_typed(self, event: Event, kind: str) -> None:
        if self._created is None and kind != "response.created":
            self._supply_created(as_object(event.data.get("response")))
        if self._error:
            self.fail(self._error, event if kind == "response.failed" else None)
        elif family := BY_DELTA.get(kind):
            self._read_delta(event, family)
        elif family := BY_DONE.get(kind):
            self._read_text_done(event, family)
        elif kind in PART_EVENTS:
            self._read_part(event, done=kind.endswith("done"))
        elif kind in (ITEM_ADDED, ITEM_DONE):
            (self._read_added if kind == ITEM_ADDED else self._read_item_done)(event)
        elif kind in OPENINGS:
            self._read_opening(event)
        elif kind in ENDINGS or kind == "response.done":
            self._read_ending(event)
        elif kind == "error":
            self._read_error(event)
        else:
            self._read_other(event)

    def _supply_created(self, known: Json) -> None:
        response = {key: value for key, value in known.items() if key not in ("usage", "error", "incomplete_details")}
        response |= {"status": "in_progress", "output": []}
        self._read_opening(self._make({"type": "response.created", "response": response}, Rule.EVENT_MISSING))

    def _read_opening(self, event: Event) -> None:
        response = event.data["response"] = as_object(event.data.get("response"))
        if self._created is None:
            self._ids.reply_id = as_text(response.get("id"))
            self._created = {"object": "response", "created_at": 0, "model": self.request.model, "output": []}
            self._created |= {key: value for key, value in response.items() if value is not None}
            self._created["id"] = self._ids.reply_id or f"resp_{self._ids.mint()}"
        elif event.data["type"] == "response.created":
            if self.parts:
                self.fail(Failure(Rule.REPLY_RESTARTED, "The upstream began a second response inside the first."))
            self.ledger.drop(event, Rule.EVENT_REPEATED)
            return
        self._mend_response(event, response)
        self.outbox.queue.append(event)

    def _mend_response(self, event: Event, response: Json) -> None:
        created = self._created or {}
        rule = Rule.FIELD_MISSING if event.raw else Rule.EVENT_MISSING
        for key in ("id", "object", "created_at", "model"):
            if response.get(key) is None:
                self.ledger.set(event, response, key, created[key], rule)
        if not isinstance(response.get("output"), list):
            self.ledger.set(event, response, "output", [], rule)
        self.ledger.set(event, response, "id", created["id"], Rule.CHUNK_ID_UNSTABLE if response["id"] else rule)

    def _read_error(self, event: Event) -> None:
        self._error = Failure(Rule.MID_STREAM_ERROR, error_message(event.data))
        self.ledger.note(Rule.MID_STREAM_ERROR, self._error.message)
        self.turn.withhold()
        self._drop_calls(Rule.MID_STREAM_ERROR)
        self.outbox.queue.append(event)
        self.outbox.flush()

    def _read_ending(self, event: Event) -> None:
        response = event.data["response"] = as_object(event.data.get("response"))
        said = (ENDINGS.get(event.data["type"]), response.get("status"))
        status = next((status for status in ("failed", "incomplete") if status in said), "completed")
        if status == "failed" or "cancelled" in said:
            message = error_message(response) if response.get("error") else "The upstream's response failed."
            self.fail(Failure(Rule.MID_STREAM_ERROR, message), event)
            return
        self._label_ending(event, status, Rule.FINISH_WRONG)
        self._mend_response(event, response)
        self._adopt_output(as_objects(response["output"]))
        for item in list(self.parts):
            if status == "completed" or item.made_by or item.call:
                self._close(item, self._listed.get(item))
        reason = as_object(response.get("incomplete_details")).get("reason")
        cut = _INCOMPLETE.get(as_text(reason), Finish.LENGTH)
        tokens = mend_usage(event, response, self.ledger).get("output_tokens")
        self._ending = event
        outcome = self._conclude(Finish.NORMAL if status == "completed" else cut, tokens, None)
        if outcome.failure:
            self.fail(outcome.failure, event)
            return
        if status == "completed" and outcome.finish is Finish.LENGTH:
            self._label_ending(event, "incomplete", Rule.TRUNCATED_CALL)
            response["incomplete_details"] = {"reason": "max_output_tokens"}
        self.outbox.queue.append(event)
        self.outbox.flush()

    def _label_ending(self, event: Event, status: str, rule: Rule) -> None:
        self.ledger.set(event, event.data, "type", f"response.{status}", rule)
        self.ledger.set(event, event.data["response"], "status", status, rule)
        event.name = event.data["type"].encode()

    def _adopt_output(self, output: list[Json]) -> None:
        """Match the ending's copies to the items, and open those that appear nowhere else."""
        self._listed, unknown = self._registry.match(output)
        for item, copy in self._listed.items():
            if item.call and item.closing:
                item.learn(copy)
            elif item.made_by:
                self._close(item, copy)
        for copy in unknown:
            if self.from_document or not is_phantom(copy):
                self._listed[item := self._supply_item(copy, None)] = copy
                self._close(item, copy)

    def _end(self, *, deliberate: bool) -> None:
        if self._error:
            self.fail(self._error)
        elif self._created is None:
            self.fail(Failure(Rule.DAMAGED_EVENT, "The upstream's reply holds no response."))
        elif deliberate and all(item.closing or not item.call or item.call.looks_whole for item in self.parts):
            response = self._created | {"status": "completed", "output": []}
            self._read_ending(self._make({"type": "response.completed", "response": response}, Rule.EVENT_MISSING))
        else:
            self._end_unfinished()

    def _drop_ending(self, rule: Rule) -> None:
        """The ending is never held: it is the last event, and becomes the failure."""

    def _error_events(self, failure: Failure, cause: Event | None) -> Iterable[Event]:
        if self._created is None:
            self._supply_created({})
        event = cause or self._make({"type": "", "response": dict(self._created or {})}, failure.rule)
        response = event.data["response"] = as_object(event.data.get("response"))
        self._label_ending(event, "failed", failure.rule)
        if not isinstance(as_object(response.get("error")).get("message"), str):
            self.ledger.set(event, response, "error", {"code": failure.code, "message": failure.message}, failure.rule)
        harmless = [copy for copy in as_objects(response.get("output")) if not is_call(copy)]
        self.ledger.set(event, response, "output", harmless, failure.rule)
        self._ending = None
        return [event]

    def _idle_event(self) -> Event | None:
        """Codex's idle timer ignores comments. The last number is repeated, so that no later event changes."""
        if self._created is None or self._writer.sequence < 0 or self.ended:
            return None
        data = {"type": IN_PROGRESS, "response": self._created, "sequence_number": self._writer.sequence}
        return self._verbatim(sse.encode(jsontext.to_bytes(data), IN_PROGRESS.encode()))

    def _inlet_of(self, event: Event) -> Inlet | None:
        item, family = event.owner, BY_DELTA.get(as_text(event.data.get("type")))
        if not family or family is REFUSAL or not (strand := event.place):
            return None
        take = item.call.let_pass if item.call else self.turn.taker(reasoning=item.kind is Kind.REASONING)

        def log(texts: list[str]) -> None:
            strand.received += texts
            strand.sent += texts
            self._writer.skip(len(texts))

        return Inlet("delta", event.data["delta"], take, log)

    def _carries_only_text(self, event: Event) -> bool:
        if event.waits != 1 or as_text(event.data.get("type")) not in BY_DELTA or event.data.get("logprobs"):
            return False
        head, last = self.outbox.queue[-2].data, self.outbox.queue[-1].data
        first, length = as_count(head.get("sequence_number")), len(self.outbox.queue[-2].run or ())
        in_step = last.get("sequence_number") == (None if first is None else first + length + 1)
        return in_step and all(head.get(key) == last.get(key) for key in ("item_id", "output_index", "content_index"))

    def _prepare(self, event: Event) -> None:
        if item := event.owner:
            self._number(event, item, "output_index")
            if not event.dropped:
                self._writer.write_item_event(event, item)
        elif event is self._ending:
            self._writer.write_output(event, self.parts, self._listed)
        if not event.dropped:
            self._writer.number(event)

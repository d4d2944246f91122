"""Reads the beginning and the end of a Messages stream."""

from collections.abc import Iterable

from ... import jsontext
from ...core import Event, Failure, Finish, Ledger, Outcome
from ...jsontext import Json, as_count, as_object, as_objects, as_text
from ...rules import Rule
from ...wire import sse
from ..codec import CodecSettings, DamagedError
from ..model import Request, error_message, is_from_code
from .blocks import BlockReader
from .document import block_events, error_document

_FINISHES = {
    **dict.fromkeys(("end_turn", "stop_sequence", "tool_use"), Finish.NORMAL),
    **dict.fromkeys(("pause_turn", "server_timeout", "compaction"), Finish.PAUSED),
    **dict.fromkeys(("max_tokens", "model_context_window_exceeded"), Finish.LENGTH),
    **dict.fromkeys(("refusal", "schema_enforcement_failed"), Finish.FILTERED),
}
_CHAT_SPELLINGS = {"stop": "end_turn", "tool_calls": "tool_use", "length": "max_tokens", "content_filter": "refusal"}
_PING = sse.encode(jsontext.to_bytes({"type": "ping"}), b"ping")


class MessagesCodec(BlockReader):
    own_events = ("message_", "content_block_")
    last_events = ("content_block_stop", "message_delta", "message_stop")

    def __init__(self, request: Request, ledger: Ledger, settings: CodecSettings) -> None:
        super().__init__(request, ledger, settings)
        self._message: Json | None = None
        self._usage: Json = {}
        self._finish: Event | None = None  # The `message_delta` that holds the stop reason.
        self._went_on = False  # More came after it, so only `message_stop` can be believed.
        self._stop: Event | None = None
        self._whole_start: Event | None = None

    @property
    def finished(self) -> bool:
        return self.ended or (self._finish is not None and not self._went_on)

    def _read_typed(self, event: Event, kind: str) -> None:
        if self._whole_start and kind != "ping":
            self._settle_whole_start(self._whole_start, event, kind)
        elif kind == "content_block_delta" and self._message is not None and not self._finish:
            self._read_delta(event)
        elif kind == "error":
            self.fail(Failure(Rule.MID_STREAM_ERROR, error_message(event.data)), event)
        elif kind == "message_start":
            self._read_message_start(event)
        elif reader := _READERS.get(kind):
            if self._message is None:
                self._read_message_start(self._make({"type": "message_start", "message": {}}, Rule.EVENT_MISSING))
            self._went_on |= kind in ("content_block_start", "content_block_delta")
            reader(self, event)
        elif "partial_json" in as_object(event.data.get("delta")):
            raise DamagedError(event.data)
        else:
            self.outbox.queue.append(event)

    def _read_message_start(self, event: Event) -> None:
        message = event.data["message"] = as_object(event.data.get("message"))
        if self._message is not None:
            self.ledger.drop(event, Rule.EVENT_REPEATED)
            if self.parts:
                self.fail(Failure(Rule.REPLY_RESTARTED, "The upstream began a second message inside the first."))
            return
        self._message = message
        self._ids.reply_id = as_text(message.get("id"))
        rule, blocks = (Rule.FIELD_MISSING if event.raw else Rule.EVENT_MISSING, as_objects(message.get("content")))
        self._usage = message["usage"] = as_object(message.get("usage"))
        defaults = {"type": "message", "role": "assistant", "model": self.request.model}
        for key, value in (defaults | {"id": self._ids.reply_id or f"msg_{self._ids.mint()}"}).items():
            self.ledger.set(event, message, key, as_text(message.get(key)) or value, rule)
        for key in ("input_tokens", "output_tokens"):
            self.ledger.set(event, self._usage, key, as_count(self._usage.get(key)) or 0, rule)
        self.outbox.queue.append(event)
        if message.get("stop_reason") and all(map(is_from_code, blocks)):
            self._whole_start = event
            event.waits += 1
        else:
            self._unpack(event, rule)

    def _settle_whole_start(self, start: Event, event: Event, kind: str) -> None:
        """Anthropic sends each later step of a program as a whole message in its start, and then only the stop."""
        self._whole_start = None
        start.waits -= 1
        if kind == "message_stop" and isinstance(start.data["message"].get("content"), list):
            self.ended = True
            self.outbox.queue.append(event)
        else:
            self._unpack(start, Rule.FIELD_MISSING)
            self._read_typed(event, kind)

    def _unpack(self, start: Event, rule: Rule) -> None:
        message = start.data["message"]
        blocks = as_objects(message.get("content"))
        self.ledger.set(start, message, "content", [], Rule.DELTA_MISPLACED if blocks else rule)
        for index, block in enumerate(blocks):
            for data in block_events(block, index):
                self._read(self._make(data, Rule.EVENT_MISSING))

    def _read_message_delta(self, event: Event) -> None:
        data = event.data
        self.ledger.set(event, data, "delta", as_object(data.get("delta")), Rule.FIELD_MISSING)
        usage = data["usage"] = as_object(data.get("usage"))
        if as_count(usage.get("output_tokens")) is None:  # A made-up zero would overwrite a real count.
            self.ledger.set(event, usage, "output_tokens", self._usage["output_tokens"], Rule.FIELD_MISSING)
        self._usage = usage
        if earlier := self._finish:  # Clients take the stop reason from the last of these events.
            self.ledger.drop(earlier, Rule.FINISH_EARLY)
            self.ledger.change(event, Rule.FINISH_EARLY)
            data["usage"] = earlier.data["usage"] | usage
            if not data["delta"].get("stop_reason") or self._reason(earlier)[1] is not Finish.NORMAL:
                data["delta"] |= earlier.data["delta"]
        if data["delta"].get("stop_reason"):
            self._finish, self._went_on = event, False
            event.waits += 1
        self.outbox.queue.append(event)

    def _read_message_stop(self, event: Event) -> None:
        self._stop = event
        self._end(deliberate=True)

    def _reason(self, event: Event) -> tuple[str, Finish]:
        label = str(event.data["delta"]["stop_reason"])
        label = _CHAT_SPELLINGS.get(label, label)
        finish = _FINISHES.get(label, Finish.UNKNOWN)
        resumption = as_object(as_object(event.data["delta"].get("stop_details")).get("resumption"))
        return label, Finish.PAUSED if finish is Finish.LENGTH and resumption.get("token") else finish

    def _end(self, *, deliberate: bool) -> None:
        if self._message is None:
            self.fail(Failure(Rule.DAMAGED_EVENT, "The upstream's reply holds no message."))
            return
        if not deliberate and not self.finished:
            self._drop_ending(Rule.FINISH_EARLY)
            self._end_unfinished()
            return
        finish = self._finish = self._finish or self._supply_finish()
        for block in list(self.parts):
            self._close(block)
        self._move_after_blocks(finish)
        outcome = self._conclude(self._reason(finish)[1], self._usage["output_tokens"], finish)
        if outcome.failure:
            self.fail(outcome.failure)
            return
        self._write_reason(finish, outcome)
        self.outbox.queue.append(self._stop or self._make({"type": "message_stop"}, Rule.EVENT_MISSING))
        self.outbox.flush()

    def _move_after_blocks(self, finish: Event) -> None:
        queue = self.outbox.queue
        position = queue.index(finish)
        if late := [at for at, event in enumerate(queue) if event.owner and at > position]:
            if any(queue[at].raw for at in late):
                self.ledger.change(finish, Rule.FINISH_EARLY)
            del queue[position]
            queue.insert(late[-1], finish)

    def _supply_finish(self) -> Event:
        delta = {"stop_reason": "tool_use" if self.turn.roster.calls else "end_turn", "stop_sequence": None}
        usage = {"output_tokens": self._usage["output_tokens"]}
        event = self._make({"type": "message_delta", "delta": delta, "usage": usage}, Rule.FINISH_MISSING)
        self.outbox.queue.append(event)
        return event

    def _write_reason(self, event: Event, outcome: Outcome) -> None:
        label, finish = self._reason(event)
        rule = Rule.FINISH_NONSTANDARD
        if outcome.finish is Finish.LENGTH and finish is Finish.NORMAL:
            label, rule = "max_tokens", Rule.TRUNCATED_CALL
        elif any(not call.from_code for call in outcome.calls) and label in ("end_turn", "stop_sequence"):
            label, rule = ("tool_use", Rule.FINISH_WRONG if self.turn.roster.calls else outcome.calls[0].rules[0])
        elif not outcome.calls and label == "tool_use" and self.ledger.allows(Rule.FINISH_WITHOUT_CALLS):
            label, rule = "end_turn", Rule.FINISH_WITHOUT_CALLS
        self.ledger.set(event, event.data["delta"], "stop_reason", label, rule)

    def _drop_ending(self, rule: Rule) -> None:
        if start := self._whole_start:
            self._whole_start = None
            self.ledger.set(start, start.data["message"], "content", [], Rule.TRUNCATED_CALL)
        for block in [block for block in self.parts if block.queued]:
            self._close(block)
        if self._finish:
            self.ledger.drop(self._finish, rule)

    def _error_events(self, failure: Failure, cause: Event | None) -> Iterable[Event]:
        well_formed = cause and isinstance(as_object(cause.data.get("error")).get("message"), str)
        return [cause if cause and well_formed else self._make(error_document(failure), failure.rule)]

    def _idle_event(self) -> Event:
        return self._verbatim(_PING)

    def _prepare(self, event: Event) -> None:
        if block := event.owner:
            self._number(event, block, "index")
            if event.piece and event.piece.rule and not event.piece.text and "delta" in event.data:
                event.dropped = True


_READERS = {
    "content_block_start": MessagesCodec._read_start,
    "content_block_delta": MessagesCodec._read_delta,
    "content_block_stop": MessagesCodec._read_stop,
    "message_delta": MessagesCodec._read_message_delta,
    "message_stop": MessagesCodec._read_message_stop,
}

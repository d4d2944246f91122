"""Writes the calls and the last line of an Ollama reply."""

from collections.abc import Sequence

from ... import jsontext
from ...core import (
    CheckedCall,
    Continuation,
    Event,
    Failure,
    FinishedCall,
    FinishedTurn,
    Label,
    Outcome,
    ReceivedCall,
    ReplyWriter,
    Workspace,
)
from ...jsontext import Json, as_object, as_objects, as_text
from ...rules import Rule
from ..errors import ollama_error
from ..model import Request
from .reader import OllamaReader


class OllamaWriter(ReplyWriter):
    def __init__(self, request: Request, workspace: Workspace, reader: OllamaReader) -> None:
        self._reader, self._changes, self._queue = reader, workspace.changes, workspace.queue

    def prepare(self, event: Event) -> None:
        if event.changed and event.data.get("done") is False and not _filled(event):
            event.dropped = True

    def write_ending(self, outcomes: Sequence[Outcome]) -> None:
        [outcome], last = outcomes, self._reader.last
        in_place = {call.received: call for call in outcome.calls if not call.made}
        for received in list(self._reader.places):
            if call := in_place.get(received):
                self._write_call(received, call)
            else:
                self._remove_call(received, outcome.dropped.get(received, Rule.TRUNCATED_CALL))
        made = [self._call_line(call, index) for index, call in enumerate(outcome.calls) if call.made]
        if moved := self._reader.choice.take_reasoning():
            made.insert(0, self._line({"thinking": moved}, Rule.MARKUP_FRAMING))
        self._queue.insert_before(last, made)
        if last and outcome.relabel and outcome.relabel[0] is not Label.CALLS:  # Ollama says `stop` after calls.
            label, rule = outcome.relabel
            self._changes.set(last, last.data, "done_reason", "length" if label is Label.LENGTH else "stop", rule)

    def withdraw(self, rule: Rule) -> None:
        for received in list(self._reader.places):
            self._remove_call(received, rule)
        if (last := self._reader.last) and last in self._queue:  # Its text stays.
            last.data = {**self._reader.envelope, "message": last.data["message"], "done": False}
            self._changes.edited(last, rule)

    def write_error(self, failure: Failure) -> None:
        cause, error = failure.cause, ollama_error(failure)
        self._queue.send(cause if cause and cause.data == error else self._changes.make(error, failure.rule))

    def write_continuation(self, continuation: Continuation) -> None:
        rule, document = continuation.rule, continuation.document
        message = as_object(document.get("message"))
        message["content"] = continuation.unsaid(as_text(message.get("content")))
        self._queue.send(self._line(message, rule))
        self._queue.send(*(self._call_line(call, index) for index, call in enumerate(continuation.calls)))
        counts = continuation.usage({key: value for key, value in document.items() if key != "message"}, "eval_count")
        last = self._line({}, rule)
        last.data |= {"done": True, "done_reason": "stop"} | counts
        self._queue.send(last)

    def finished_turns(self, outcomes: Sequence[Outcome]) -> list[FinishedTurn]:
        calls = [FinishedCall.of(call, {}) for outcome in outcomes for call in outcome.calls]
        thinking = "" if self._reader.choice.recovered_from_reasoning else "".join(self._reader.thinking)
        return [FinishedTurn(calls, {"thinking": thinking} if thinking else {})]

    def keep_alive(self) -> Event:
        return self._line({})

    def can_merge(self, head: Event, last: Event) -> bool:
        return all(_filled(each) == {"content"} and "logprobs" not in each.data for each in (head, last))

    def _write_call(self, received: ReceivedCall, call: CheckedCall) -> None:
        place, header = self._reader.places.pop(received), call.header
        function = place.entry["function"]
        if header.id_rule:
            self._changes.set(place.event, place.entry, "id", header.id, header.id_rule)
        if header.name_rule:
            self._changes.set(place.event, function, "name", header.name, header.name_rule)
        if call.rules or not isinstance(function.get("arguments"), dict):
            function["arguments"] = jsontext.object_in(call.arguments) or {}
            self._changes.edited(place.event, call.rules[0] if call.rules else Rule.FIELD_MISSING)

    def _remove_call(self, received: ReceivedCall, rule: Rule) -> None:
        place = self._reader.places.pop(received)
        message = place.event.data["message"]
        if others := [entry for entry in as_objects(message.pop("tool_calls")) if entry is not place.entry]:
            message["tool_calls"] = others
        self._queue.untie(place.event, received)
        self._changes.edited(place.event, rule)

    def _call_line(self, call: CheckedCall, index: int) -> Event:
        function = {"index": index, "name": call.header.name, "arguments": jsontext.object_in(call.arguments) or {}}
        entry = ({"id": call.header.id} if call.header.id else {}) | {"function": function}
        return self._line({"tool_calls": [entry]}, *call.all_rules)

    def _line(self, message: Json, *rules: Rule) -> Event:
        whole = {"role": "assistant", "content": "", **message}
        return self._changes.make({**self._reader.envelope, "message": whole, "done": False}, *rules)


def _filled(event: Event) -> set[str]:
    return {key for key, value in as_object(event.data.get("message")).items() if value} - {"role"}

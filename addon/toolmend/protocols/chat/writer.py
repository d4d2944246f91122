"""Writes the ending of a chat reply, and whatever else the upstream did not send."""

from collections.abc import Sequence

from ... import jsontext
from ...core import (
    Continuation,
    Event,
    Failure,
    Finish,
    FinishedCall,
    FinishedTurn,
    HoldReason,
    Label,
    Outcome,
    ReplyWriter,
    Workspace,
)
from ...jsontext import Json, as_object, as_objects
from ...rules import Rule
from ...wire import sse
from .. import finishes
from ..model import Request
from . import errors, strict
from .choice import ChoiceReader, HeldFinish
from .continuation import continuing_deltas
from .entry_writer import EntryWriter
from .envelope import has_extras
from .reader import ChatReader

_LABELS = {Label.STOP: "stop", Label.CALLS: "tool_calls", Label.LENGTH: "length"}


class ChatWriter(ReplyWriter):
    def __init__(self, request: Request, workspace: Workspace, reader: ChatReader) -> None:
        self._request, self._workspace, self._reader = request, workspace, reader
        self._changes, self._queue, self._envelope = workspace.changes, workspace.queue, reader.envelope
        self._is_strict = workspace.policy.strict

    def prepare(self, event: Event) -> None:
        for choice in self._reader.by_index.values():
            if event in choice.entries.by_event:
                self._entries(choice).prepare(event)
        if event.dropped:
            return
        if self._is_strict:
            strict.strip(event, self._changes, legacy="functions" in self._request.body)
        if event.changed and self._envelope.says_nothing(event.data):
            event.dropped = True

    def write_ending(self, outcomes: Sequence[Outcome]) -> None:
        reader = self._reader
        for choice, outcome in zip(reader.by_index.values(), outcomes, strict=True):
            self._write_choice(choice, outcome)
        if reader.usage.needs_chunk:
            self._queue.send(
                self._changes.make(self._envelope.chunk() | {"usage": reader.usage.latest}, Rule.USAGE_SHAPE)
            )
        if reader.end_marker:
            self._queue.send(reader.end_marker)
            # Usage that was asked for may still follow a premature marker, and goes ahead of it.
            if as_object(self._request.body.get("stream_options")).get("include_usage") and not reader.usage.latest:
                reader.awaited_usage = self._queue.hold(reader.end_marker, HoldReason.USAGE)
        elif all(outcome.finish is not Finish.CUT for outcome in outcomes):
            self._changes.note(Rule.DONE_MARKER)
            self._queue.send(self._verbatim(sse.DONE_EVENT))

    def withdraw(self, rule: Rule) -> None:
        for choice in self._reader.by_index.values():
            choice.drop_finish(rule)
            self._entries(choice).remove_all(rule)

    def write_error(self, failure: Failure) -> None:
        self._queue.send(errors.error_event(failure, self._changes))
        # This finish is outside OpenAI's list. Copilot needs it to report an error at all.
        finish = self._envelope.chunk({"index": 0, "delta": {}, "finish_reason": "error"})
        self._queue.send(self._changes.make(finish, failure.rule))

    def write_continuation(self, continuation: Continuation) -> None:
        [choice], rule = self._reader.by_index.values(), continuation.rule
        for event in self._queue:
            if event.data.get("usage"):
                self._changes.remove(event, event.data, "usage", rule)
        details_sent = [item for items in choice.deltas.said.get("reasoning_details", ()) for item in items]
        deltas = list(continuing_deltas(continuation, details_sent))
        if choice.deltas.opening is None:
            deltas.insert(0, {"role": "assistant"})
        self._queue.send(*(self._chunk(choice, delta, rule) for delta in deltas))
        has_calls = any("tool_calls" in delta for delta in deltas)
        self._queue.send(self._chunk(choice, {}, rule, finish="tool_calls" if has_calls else "stop"))
        if counts := as_object(continuation.document.get("usage")):
            usage = continuation.usage(counts, "completion_tokens")
            self._queue.send(self._changes.make(self._envelope.chunk() | {"usage": usage}, rule))
        self._queue.send(self._verbatim(sse.DONE_EVENT))

    def finished_turns(self, outcomes: Sequence[Outcome]) -> list[FinishedTurn]:
        turns = []
        for choice, outcome in zip(self._reader.by_index.values(), outcomes, strict=True):
            if calls := [FinishedCall.of(call, choice.entries.extras(call.received)) for call in outcome.calls]:
                turns.append(FinishedTurn(calls, choice.reasoning))
        return turns

    def keep_alive(self) -> Event:
        """An empty delta if there can be one, since a comment does not reset LangChain's idle timer."""
        choice = next(iter(self._reader.by_index.values()), None)
        if not choice or not choice.deltas.opening:
            return self._verbatim(sse.COMMENT)
        opening, delta = choice.deltas.opening
        idle = {}
        if "role" in delta and opening in self._queue:  # The role has to be on the first delta.
            self._changes.remove(opening, delta, "role", Rule.KEEP_ALIVE)
            idle = {"role": "assistant"}
        chunk = self._envelope.chunk({"index": choice.index, "delta": idle, "finish_reason": None})
        return self._verbatim(sse.encode(jsontext.to_bytes(chunk)))

    def can_merge(self, head: Event, last: Event) -> bool:
        if not (self._has_only_text(last) and (head.count > 1 or self._has_only_text(head))):
            return False
        head.changed |= self._is_strict  # A run's own bytes would escape the stripping.
        return True

    def _has_only_text(self, event: Event) -> bool:
        """Whether a chunk says nothing but some content, or a fragment of arguments."""
        choices = as_objects(event.data.get("choices"))
        if len(choices) != 1 or has_extras(choices[0]) or not self._envelope.is_routine(event.data):
            return False
        delta = choices[0]["delta"]
        filled = [key for key, value in delta.items() if value]
        return filled == ["content"] or (filled == ["tool_calls"] and self._has_bare_fragment(event))

    def _has_bare_fragment(self, event: Event) -> bool:
        entries = [entry for choice in self._reader.by_index.values() for _, entry in choice.entries.among([event])]
        if len(entries) != 1 or len(entries[0].call.fragments) <= 2:
            return False
        fields = entries[0].fields
        filled = {key for key, value in fields.items() if value} - {"index"}
        return filled == {"function"} and not fields["function"].get("name")

    def _write_choice(self, choice: ChoiceReader, outcome: Outcome) -> None:
        """Put the checked calls, then the one finish, among the held events."""
        made = []
        if moved := choice.state.take_reasoning():
            made.append(self._chunk(choice, {"reasoning_content": moved}, Rule.MARKUP_FRAMING))
            choice.deltas.made_reasoning = True
            choice.deltas.said["reasoning_content"].append(moved)
        if outcome.finish is Finish.NORMAL:
            entries = self._entries(choice).write(outcome)
            made += (self._chunk(choice, {"tool_calls": [fields]}, *rules) for fields, rules in entries)
        else:
            self._entries(choice).remove_all(Rule.TRUNCATED_CALL)
        label, rule = self._final_label(choice, outcome)
        if choice.held_finish and choice.held_finish.fields["delta"] and (outcome.calls or made):
            self._clear_finish(choice, choice.held_finish)
        if held := choice.held_finish:
            self._changes.set(held.event, held.fields, "finish_reason", label, rule)
            self._queue.insert_before(held.event, made)
            return
        if label and (outcome.calls or not choice.finish_sent):
            made.append(self._chunk(choice, {}, rule if choice.label else Rule.FINISH_MISSING, finish=label))
        self._queue.insert_after(self._queue.last(lambda event: event.data.get("choices")), made)

    def _clear_finish(self, choice: ChoiceReader, held: HeldFinish) -> None:
        """Some clients miss the calls unless the delta of the finish is `{}`."""
        if not any(held.fields["delta"].values()) and not held.event.text_rule:
            self._changes.set(held.event, held.fields, "delta", {}, Rule.FINISH_CROWDED)
            return
        fields = {"index": choice.index, "delta": {}, "finish_reason": held.fields["finish_reason"]}
        apart = self._changes.make(self._envelope.chunk(fields), Rule.FINISH_CROWDED, cause=held.event)
        if held.event.data.get("usage"):
            apart.data["usage"] = held.event.data.pop("usage")
        choice.drop_finish(Rule.FINISH_CROWDED)
        self._queue.insert_after(held.event, [apart])
        choice.hold_finish(apart, fields)

    def _final_label(self, choice: ChoiceReader, outcome: Outcome) -> tuple[str, Rule]:
        """The finish to send, if any, and the rule that explains it if it is not the one that is held."""
        label = finishes.standard_spelling(choice.label)
        if outcome.finish is Finish.CUT:
            return "", Rule.TRUNCATED_REPLY
        if outcome.finish is Finish.UNKNOWN:
            self._changes.note(Rule.FINISH_UNKNOWN, choice.label)
        if outcome.relabel:
            wanted, rule = outcome.relabel
            is_legacy = rule is Rule.FINISH_WRONG and label == "function_call"
            return _LABELS[wanted], Rule.LEGACY_FUNCTION_CALL if is_legacy else rule
        if choice.filtered_late and label == "tool_calls":
            return "content_filter", Rule.TRUNCATED_CALL
        if not label and (choice.filtered_late or choice.deltas.has_audio):
            return "", Rule.FINISH_MISSING  # Azure and OpenAI end such replies with no finish.
        return label or "stop", Rule.FINISH_EARLY if label == choice.label else Rule.FINISH_NONSTANDARD

    def _entries(self, choice: ChoiceReader) -> EntryWriter:
        return EntryWriter(choice.entries, self._workspace)

    def _chunk(self, choice: ChoiceReader, delta: Json, *rules: Rule, finish: str | None = None) -> Event:
        chunk = self._envelope.chunk({"index": choice.index, "delta": delta, "finish_reason": finish})
        return self._changes.make(chunk, *rules, cause=choice.held_finish.event if choice.held_finish else None)

    def _verbatim(self, raw: bytes) -> Event:
        return Event(self._changes.now, {}, raw)

"""One choice of a chat reply: feeds its turn, holds its finish, and writes its ending."""

from dataclasses import dataclass

from ...core import Event, Finish, Ledger, Outcome, Turn
from ...jsontext import Json, as_text
from ...rules import Rule
from ..outbox import Outbox
from . import finishes
from .deltas import Deltas
from .document import REASONING_KEYS
from .entries import Entries
from .envelope import Envelope


@dataclass
class _HeldFinish:
    event: Event
    fields: Json


class Choice:
    def __init__(self, index: int, turn: Turn, deltas: Deltas, ledger: Ledger, outbox: Outbox) -> None:
        self.index, self.turn, self.deltas = index, turn, deltas
        self.entries = Entries(turn, ledger)
        self.label = ""  # The finish, as the upstream spelled it.
        self.held_finish: _HeldFinish | None = None
        self.went_on = False  # More came after a finish, so only an end marker can be believed.
        self.filtered_late = self.at_limit = self.may_stop = False
        self._ledger, self._outbox = ledger, outbox
        self._finish_sent = False

    @property
    def finished(self) -> bool:
        return self.filtered_late or (bool(self.label) and not self.went_on)

    def read(self, event: Event, fields: Json, delta: Json, wire_index: int) -> None:
        if self.held_finish:
            self.drop_finish(Rule.FINISH_EARLY)
            self.went_on = self.went_on or any(delta.values())
        said = self.deltas.said
        if len(delta) > 1 or "content" not in delta:
            self._read_reasoning(delta)
        if (text := delta.get("content")) and type(text) is str:
            said["content"].append(text)
            self.turn.add_text(event, delta, "content")
            if event.piece and (moved := self.turn.take_reasoning()):
                self.deltas.add_reasoning(event, delta, moved, Rule.MARKUP_FRAMING)
                said["reasoning_content"].append(moved)
        for entry in delta.get("tool_calls") or ():
            self.entries.read(event, delta, entry, wire_index)
        if (label := fields.get("finish_reason")) is not None:
            self._read_finish(event, fields, str(label))

    def drop_finish(self, rule: Rule) -> None:
        if held := self.held_finish:
            self._ledger.set(held.event, held.fields, "finish_reason", None, rule)
            held.event.waits -= 1
            self.held_finish = None

    def send_plain_finish(self) -> None:
        """Let a text answer's finish go, so that it does not hold up the text of other choices."""
        settled = self.label in ("stop", "length") and "content" in self.deltas.said
        if self.held_finish and settled and not self.turn.roster.calls and not self.turn.holds_text:
            self.held_finish.event.waits -= 1
            self.held_finish, self._finish_sent = None, True

    def finish(self, *, deliberate: bool) -> Finish:
        if self.filtered_late:
            return Finish.FILTERED
        finish = finishes.STANDARD.get(finishes.standard_spelling(self.label), Finish.UNKNOWN)
        if not self.label or (finish is Finish.NORMAL and self.went_on and not self.held_finish):
            return Finish.NORMAL if deliberate else Finish.CUT
        return finish

    def write_ending(self, outcome: Outcome, envelope: Envelope) -> None:
        """Put the checked calls, then the one finish, among the held events."""
        self.turn.release(outcome)
        made = []
        if moved := self.turn.take_reasoning():
            made.append(self._chunk(envelope, {"reasoning_content": moved}, Rule.MARKUP_FRAMING))
            self.deltas.made_reasoning = True
            self.deltas.said["reasoning_content"].append(moved)
        if outcome.finish is Finish.NORMAL:
            for fields in self.entries.write(outcome.calls, self._outbox.queue):
                rules = outcome.calls[fields["index"]].all_rules or [Rule.DELTA_LAYOUT]
                made.append(self._chunk(envelope, {"tool_calls": [fields]}, *rules))
        else:
            self.drop_calls(Rule.TRUNCATED_CALL)
        self._write_finish(outcome, made, envelope)

    def drop_calls(self, rule: Rule) -> None:
        for event, entry in self.entries.among(self._outbox.queue):
            self.entries.remove(event, entry, rule)

    def _read_reasoning(self, delta: Json) -> None:
        first = True
        for key in REASONING_KEYS:
            if type(text := delta.get(key)) is str:
                self.deltas.said[key].append(text)
                if text and first:  # Some servers send the same text under two names.
                    self.turn.add_reasoning(text)
                    first = False

    def _read_finish(self, event: Event, fields: Json, label: str) -> None:
        if label.strip().lower() in finishes.BLANK:
            self._ledger.set(event, fields, "finish_reason", None, Rule.FINISH_EARLY)
            return
        if self.finish(deliberate=True) is Finish.NORMAL:  # A later `stop` does not undo a `length`.
            self.label = label
        self.at_limit |= finishes.standard_spelling(as_text(fields.get("native_finish_reason"))) == "length"
        self.held_finish = _HeldFinish(event, fields)
        event.waits += 1

    def _write_finish(self, outcome: Outcome, made: list[Event], envelope: Envelope) -> None:
        label, rule = self._final_label(outcome)
        queue, held = self._outbox.queue, self.held_finish
        if held and (outcome.calls or made) and held.fields["delta"]:
            if any(held.fields["delta"].values()) or held.event.piece:
                self._set_finish_apart(held, envelope)
            else:
                self._ledger.set(held.event, held.fields, "delta", {}, Rule.FINISH_CROWDED)
        if held := self.held_finish:
            self._ledger.set(held.event, held.fields, "finish_reason", label, rule)
            position = queue.index(held.event)
        else:
            position = max((at + 1 for at, event in enumerate(queue) if event.data.get("choices")), default=0)
            if label and (outcome.calls or not self._finish_sent):
                made.append(self._chunk(envelope, {}, rule if self.label else Rule.FINISH_MISSING, finish=label))
        self._outbox.insert(position, made)

    def _set_finish_apart(self, held: _HeldFinish, envelope: Envelope) -> None:
        fields = {"index": self.index, "delta": {}, "finish_reason": held.fields["finish_reason"]}
        apart = self._ledger.make(envelope.chunk(fields), Rule.FINISH_CROWDED, cause=held.event)
        if held.event.data.get("usage"):
            apart.data["usage"] = held.event.data.pop("usage")
        self.drop_finish(Rule.FINISH_CROWDED)
        self._outbox.insert(self._outbox.queue.index(held.event) + 1, [apart])
        self.held_finish = _HeldFinish(apart, fields)

    def _final_label(self, outcome: Outcome) -> tuple[str, Rule]:
        """The finish to send, and the rule that explains it if it is not the one that is held."""
        label = finishes.standard_spelling(self.label)
        if outcome.finish is Finish.CUT:
            self._ledger.note(Rule.TRUNCATED_REPLY)
            return "", Rule.TRUNCATED_REPLY
        if outcome.finish is Finish.UNKNOWN:
            self._ledger.note(Rule.FINISH_UNKNOWN, self.label)
        if outcome.finish is Finish.LENGTH and label != "length":
            return "length", Rule.TRUNCATED_CALL
        if self.filtered_late and label == "tool_calls":
            return "content_filter", Rule.TRUNCATED_CALL
        if not label and not outcome.calls and (self.filtered_late or self.deltas.has_audio):
            return "", Rule.FINISH_MISSING  # OpenAI ends a spoken answer with no finish.
        stop_is_valid = label == "stop" and self.may_stop and self.turn.roster.calls
        if outcome.calls and label != "tool_calls" and not stop_is_valid:
            first = outcome.calls[0]
            legacy = Rule.LEGACY_FUNCTION_CALL if label == "function_call" else Rule.FINISH_WRONG
            return "tool_calls", legacy if self.turn.roster.calls else first.rules[0]
        if label == "tool_calls" and not outcome.calls and self._ledger.allows(Rule.FINISH_WITHOUT_CALLS):
            return "stop", Rule.FINISH_WITHOUT_CALLS
        return label or "stop", Rule.FINISH_EARLY if label == self.label else Rule.FINISH_NONSTANDARD

    def _chunk(self, envelope: Envelope, delta: Json, *rules: Rule, finish: str | None = None) -> Event:
        chunk = envelope.chunk({"index": self.index, "delta": delta, "finish_reason": finish})
        return self._ledger.make(chunk, *rules, cause=self.held_finish.event if self.held_finish else None)

"""Reads one choice of a chat reply: feeds its text and calls to the core, and holds its finish."""

from dataclasses import dataclass

from ...core import ChoiceState, Ending, Event, Finish, HoldReason, QueueHold, Workspace
from ...jsontext import Json, as_text
from ...rules import Rule
from .. import finishes
from ..model import Request
from .deltas import DeltaMender
from .document import REASONING_KEYS, join_details
from .entries import EntryReader
from .request import names_a_tool

_OTHER_OUTPUT = ("refusal", "audio", "images", "function_call", "executed_tools")


@dataclass
class HeldFinish:
    hold: QueueHold
    fields: Json  # The choice in the held event.

    @property
    def event(self) -> Event:
        return self.hold.event


class ChoiceReader:
    def __init__(self, index: int, request: Request, workspace: Workspace) -> None:
        self.index, self.state = index, ChoiceState(workspace)
        self.state.router.trusts_slots = workspace.from_document
        streamed = request.streamed or not workspace.from_document
        self.deltas = DeltaMender(workspace.changes, self.state.calls, request, streamed=streamed)
        self.entries = EntryReader(self.state, workspace.changes)
        self.label = ""  # The finish, as the upstream spelled it.
        self.held_finish: HeldFinish | None = None
        self.finish_sent = False
        self.filtered_late = False  # A filter has objected, apart from the finish.
        self._request, self._changes, self._queue = request, workspace.changes, workspace.queue
        self._went_on = False  # More came after a finish, so only an end marker can be believed.
        self._at_limit = False

    @property
    def is_finished(self) -> bool:
        return self.filtered_late or (bool(self.label) and not self._went_on)

    @property
    def reasoning(self) -> Json:
        """The reasoning fields that the upstream sent, whole."""
        said, fields = self.deltas.said, {}
        if self.state.recovered_from_reasoning:
            return {}
        if "reasoning_details" in said:
            fields["reasoning_details"] = join_details(said["reasoning_details"])
        keys = () if self.deltas.made_reasoning else REASONING_KEYS
        return fields | {key: "".join(said[key]) for key in keys if key in said}

    def read(self, event: Event, fields: Json, delta: Json, wire_index: int) -> None:
        if self.held_finish:
            self.drop_finish(Rule.FINISH_EARLY)
            self._went_on = self._went_on or any(delta.values())
        if len(delta) > 1 or "content" not in delta:
            self._read_reasoning(delta)
            self.state.has_other_output |= any(map(delta.get, _OTHER_OUTPUT))
        if (text := delta.get("content")) and type(text) is not str:
            self.state.has_other_output = True
        elif text:
            self.deltas.said["content"].append(text)
            self.state.add_text(event, delta, "content")
            if moved := self.state.take_reasoning():
                self.deltas.add_reasoning(event, delta, moved, Rule.MARKUP_FRAMING)
                self.deltas.said["reasoning_content"].append(moved)
        for entry in delta.get("tool_calls") or ():
            self.entries.read(event, delta, entry, wire_index)
        if (label := fields.get("finish_reason")) is not None:
            self._read_finish(event, fields, str(label))

    def ending(self, *, deliberate: bool, at_limit: bool) -> Ending:
        """`deliberate` says that the end marker came, and not just silence."""
        label = finishes.standard_spelling(self.label)
        may_stop = label == "stop" and names_a_tool(self._request.body)
        finish, says_calls = self._finish(deliberate=deliberate), label == "tool_calls"
        return Ending(finish, at_limit or self._at_limit, says_calls, may_stop, is_stated=bool(label))

    def hold_finish(self, event: Event, fields: Json) -> None:
        self.held_finish = HeldFinish(self._queue.hold(event, HoldReason.FINISH), fields)

    def drop_finish(self, rule: Rule) -> None:
        if held := self.held_finish:
            self._changes.set(held.event, held.fields, "finish_reason", None, rule)
            self._queue.release(held.hold)
            self.held_finish = None

    def send_plain_finish(self) -> None:
        """Let a text answer's finish go, so that it does not hold up the text of other choices."""
        is_answer = self.label in ("stop", "length") and "content" in self.deltas.said
        if self.held_finish and is_answer and not self.state.calls and not self.state.holds_text:
            self._queue.release(self.held_finish.hold)
            self.held_finish, self.finish_sent = None, True

    def _finish(self, *, deliberate: bool) -> Finish:
        if self.filtered_late:
            return Finish.FILTERED
        finish = finishes.meaning(self.label)
        if not self.label or (finish is Finish.NORMAL and self._went_on and not self.held_finish):
            return Finish.NORMAL if deliberate else Finish.CUT
        return finish

    def _read_reasoning(self, delta: Json) -> None:
        keys = [key for key in REASONING_KEYS if type(delta.get(key)) is str]
        for key in keys:
            self.deltas.said[key].append(delta[key])
        if filled := next(filter(delta.get, keys), None):  # Some servers send the same text under two names.
            self.state.add_reasoning(delta, filled)

    def _read_finish(self, event: Event, fields: Json, label: str) -> None:
        if label.strip().lower() in finishes.BLANK:
            self._changes.set(event, fields, "finish_reason", None, Rule.FINISH_EARLY)
            return
        if self._finish(deliberate=True) is Finish.NORMAL:  # A later `stop` does not undo a `length`.
            self.label = label
        self._at_limit |= finishes.meaning(as_text(fields.get("native_finish_reason"))) is Finish.LENGTH
        self.hold_finish(event, fields)

"""Reads the lines of an Ollama reply. A call comes whole, and the last line says `done`."""

from collections.abc import Sequence
from dataclasses import dataclass

from ... import jsontext
from ...core import ChoiceState, Ending, Event, Finish, HoldReason, ReceivedCall, ReplyError, ReplyReader, Workspace
from ...jsontext import Json, as_count, as_object, as_one_or_more_objects, as_text
from ...rules import Rule
from .. import finishes
from ..faults import damage, reported
from ..model import Request


@dataclass(frozen=True)
class CallPlace:
    event: Event
    entry: Json


class OllamaReader(ReplyReader):
    def __init__(self, request: Request, workspace: Workspace) -> None:
        self.choice = ChoiceState(workspace)
        self.choices = [self.choice]
        self.envelope: Json = {"model": request.model}  # What a line of ours says beside its message.
        self.places: dict[ReceivedCall, CallPlace] = {}  # Of the calls that are held.
        self.thinking: list[str] = []
        self.last: Event | None = None
        self._request, self._changes, self._queue = request, workspace.changes, workspace.queue
        self._output_tokens = 0

    @property
    def output_tokens(self) -> int:
        return self._output_tokens

    def read(self, event: Event) -> Sequence[Ending] | None:
        line = event.data
        if line.get("error"):
            raise ReplyError.of(reported(line, event))
        message = self._message(event)
        self.envelope |= {key: line[key] for key in ("model", "created_at") if key in line}
        for entry in message.get("tool_calls") or ():
            self._read_call(event, entry)
        self._queue.send(event)
        if line.get("done"):
            self.last, self._output_tokens = event, as_count(line.get("eval_count")) or 0
            self._queue.hold(event, HoldReason.FINISH)
        else:
            self._changes.set(event, line, "done", False, Rule.FIELD_MISSING)
        self._read_texts(event, message)
        return [self._ending(as_text(line.get("done_reason")) or "stop")] if self.last else None

    def read_end_marker(self, event: Event) -> Sequence[Ending]:
        self._changes.drop(event, Rule.DONE_MARKER)
        return self.read_end_of_body()

    def read_end_of_body(self) -> Sequence[Ending]:
        return [Ending(Finish.CUT)]

    def read_late(self, event: Event) -> None:
        says_more = any(value for key, value in as_object(event.data.get("message")).items() if key != "role")
        is_repeat = event.data.get("done") is True and not says_more
        self._changes.drop(event, Rule.EVENT_REPEATED if is_repeat else Rule.DATA_AFTER_END)

    def _message(self, event: Event) -> Json:
        """The line's message, with a role, a text and, if it has calls, a list of them."""
        if not isinstance(event.data.get("message") or {}, dict):
            raise damage(event.data)
        message = event.data["message"] = as_object(event.data.get("message"))
        entries = as_one_or_more_objects(message.get("tool_calls"))
        if not isinstance(message.get("content") or "", str) or (message.get("tool_calls") and not entries):
            raise damage(event.data)
        self._changes.set(event, message, "role", message.get("role") or "assistant", Rule.ROLE_WRONG)
        self._changes.set(event, message, "content", message.get("content") or "", Rule.FIELD_MISSING)
        if entries:
            self._changes.set(event, message, "tool_calls", entries, Rule.CHUNK_SHAPE)
        return message

    def _read_texts(self, event: Event, message: Json) -> None:
        if as_text(message.get("thinking")):
            self.thinking.append(message["thinking"])
            self.choice.add_reasoning(message, "thinking")
        if message["content"]:
            self.choice.add_text(event, message, "content")
        if moved := self.choice.take_reasoning():
            self._changes.set(event, message, "thinking", as_text(message.get("thinking")) + moved, Rule.MARKUP_FRAMING)
        self.choice.has_other_output |= bool(message.get("images"))

    def _read_call(self, event: Event, entry: Json) -> None:
        function = as_object(entry.get("function"))
        call = self.choice.router.open(ReceivedCall(as_text(entry.get("id")), as_text(function.get("name"))))
        self.places[call] = CallPlace(event, entry)
        # The core reads arguments as text. The writer turns what it makes of them back into an object.
        self.choice.add_arguments(call, event, {"text": jsontext.dumps(function.get("arguments"))}, "text")

    def _ending(self, reason: str) -> Ending:
        finish = Finish.PAUSED if reason in ("load", "unload") else finishes.meaning(reason)
        says_calls = finishes.standard_spelling(reason) == "tool_calls"
        return Ending(finish, self._request.spent_by(self.output_tokens), says_calls, may_stop=True)

"""Reads a stream of chat chunks, and hands each choice its part."""

from collections.abc import Sequence

from ... import limits
from ...core import ChoiceState, Ending, Event, QueueHold, ReplyError, ReplyReader, Workspace
from ...jsontext import Json, as_count, as_object, as_objects, as_one_or_more_objects, as_text
from ...rules import Rule
from ...wire import sse
from ..decoding import KEEP_ALIVE_WORD
from ..faults import reported
from ..model import Request
from . import errors, layout
from .choice import ChoiceReader
from .document import CHUNK, REASONING_KEYS
from .envelope import Envelope
from .usage import UsageKeeper


class ChatReader(ReplyReader):
    def __init__(self, request: Request, workspace: Workspace) -> None:
        self.choices: list[ChoiceState] = []
        self.by_index: dict[int, ChoiceReader] = {}
        self.envelope = Envelope(workspace.changes, request.model, workspace.ids)
        self.usage = UsageKeeper(workspace.changes, workspace.queue)
        self.end_marker: Event | None = None
        self.awaited_usage: QueueHold | None = None  # The hold on the end marker, while usage may still come.
        self._request, self._workspace = request, workspace
        self._changes, self._queue = workspace.changes, workspace.queue
        self._ends_on_blank = False  # The latest chunk has lost its model, which is all that Ollama shows of an error.
        self._wants_one_choice = bool(request.body) and request.body.get("n") in (None, 1)

    @property
    def output_tokens(self) -> int:
        return as_count(self.usage.latest.get("completion_tokens")) or 0

    def only_choice(self) -> ChoiceState:
        return self.choices[0] if self.choices else self._open_choice(0).state

    def read(self, event: Event) -> None:
        chunk = event.data
        choices = chunk.get("choices")
        if type(choices) is list and len(choices) == 1 and type(fields := choices[0]) is dict:
            if "content_filter_offsets" in fields and "delta" not in fields and not self._workspace.from_document:
                self._read_annotation(event, fields)
            elif "error" in chunk or "error" in fields or fields.get("finish_reason"):
                self._read_unusual(event)
            else:
                self._read_choices(event)
        elif choices := as_one_or_more_objects(choices):
            self._changes.set(event, chunk, "choices", choices, Rule.CHUNK_SHAPE)
            self._read_unusual(event)
        else:
            self._read_choiceless(event)

    def read_end_marker(self, event: Event) -> Sequence[Ending]:
        if event.flaw:
            self._changes.note(event.flaw)
            event.raw = sse.DONE_EVENT
        self.end_marker = event
        return self._endings(deliberate=True)

    def read_end_of_body(self) -> Sequence[Ending]:
        if self._ends_on_blank and not any(choice.is_finished for choice in self.by_index.values()):
            raise ReplyError(Rule.PARSER_FAILED, "The upstream's reply ends as Ollama's does when its parser fails.")
        return self._endings(deliberate=False)

    def read_late(self, event: Event) -> None:
        deltas = [as_object(fields.get("delta")) for fields in as_objects(event.data.get("choices"))]
        if any(delta.get("tool_calls") or delta.get("function_call") for delta in deltas):
            self._changes.drop(event, Rule.DATA_AFTER_END)
        elif any(delta.get(key) for delta in deltas for key in ("content", *REASONING_KEYS)):
            self._changes.note(Rule.DATA_AFTER_END)
            self._queue.send(event)
        elif self.awaited_usage and event.data.get("usage"):
            self._changes.edited(event, Rule.DONE_MARKER)
            event.data["choices"] = []
            self.envelope.mend(event)
            self._queue.insert_before(self.awaited_usage.event, [event])
            self._queue.release(self.awaited_usage)
            self.awaited_usage = None
        else:
            self._changes.drop(event, Rule.DONE_MARKER)

    def _endings(self, *, deliberate: bool) -> Sequence[Ending]:
        if not self.choices:
            raise ReplyError(Rule.DAMAGED_EVENT, "The upstream's reply holds no choice.")
        at_limit = len(self.choices) == 1 and self._request.spent_by(self.output_tokens)
        return [choice.ending(deliberate=deliberate, at_limit=at_limit) for choice in self.by_index.values()]

    def _read_unusual(self, event: Event) -> None:
        """Read a chunk that may hold an error, or several choices."""
        error = errors.take_error(event, self._changes)
        is_split = len(event.data["choices"]) > 1 and self._merges_choices()
        for part in layout.split_choices(event, self._changes) if is_split else [event]:
            self._read_choices(part)
        if error:
            raise ReplyError.of(reported(error, self._changes.make(error)))

    def _read_annotation(self, event: Event, fields: Json) -> None:
        """Azure's asynchronous filter judges text that has been sent, even after the finish."""
        choice = self.by_index.get(as_count(fields.get("index")) or 0)
        if choice and fields.get("finish_reason") == "content_filter":
            choice.filtered_late = True
        self._queue.send(event)

    def _read_choiceless(self, event: Event) -> None:
        chunk = event.data
        if event.name == b"error" or errors.is_error(chunk):
            raise ReplyError.of(reported(chunk, event))
        self._changes.remove(event, chunk, "error", Rule.DELTA_PADDING)
        labels = (chunk.get("type"), chunk.get("object"), (event.name or b"").decode(errors="replace"))
        if not chunk.get("usage") and any(KEEP_ALIVE_WORD.fullmatch(as_text(label)) for label in labels):
            self._changes.drop(event, Rule.SSE_FRAMING)
            return
        self._changes.set(event, chunk, "choices", [], Rule.CHUNK_SHAPE)
        if chunk.get("usage") is not None:
            self.usage.read(event, in_place=True)
        if self.envelope.id is not None and (event.changed or chunk.get("usage")):
            self.envelope.mend(event)
        self._queue.send(event)

    def _read_choices(self, event: Event) -> None:
        chunk = event.data
        self._ends_on_blank = chunk.get("model") == "" and self.envelope.has_model
        is_sound = chunk.get("object") == CHUNK and type(chunk.get("created")) is int and "model" in chunk
        if not is_sound or chunk.get("id", "") != self.envelope.id:
            self.envelope.mend(event)
        if chunk.get("usage") is not None and self._read_usage_beside_choices(event):
            return
        try:
            for fields in chunk["choices"]:
                choice = self._read_choice(event, fields)
        except limits.LimitError:
            if not any(as_object(other.get("delta")).get("tool_calls") for other in chunk["choices"]):
                self._queue.send(event)  # The refusal loses no text.
            raise
        self._queue.send(event)
        if len(self.by_index) > 1:
            for other in self.by_index.values():
                if other is not choice:
                    other.send_plain_finish()

    def _read_choice(self, event: Event, fields: Json) -> ChoiceReader:
        wire_index = as_count(fields.get("index"))
        choice = self.by_index.get(wire_index) if wire_index is not None else None
        choice = choice or self._choice_for(event, fields)
        delta = choice.deltas.tidy(event, fields)
        if delta.get("tool_calls") and layout.is_crowded(delta):
            self._read_leading_parts(event, fields, choice, wire_index or 0)
        choice.read(event, fields, fields["delta"], wire_index or 0)
        return choice

    def _read_leading_parts(self, event: Event, fields: Json, choice: ChoiceReader, wire_index: int) -> None:
        """Give all of a crowded delta but its last call chunks of their own."""
        has_role = choice.deltas.opening and choice.deltas.opening[0] is event
        *parts, _ = layout.split_delta(event, fields, self._changes)
        for part in parts:
            part_fields = part.data["choices"][0]
            if has_role and part is parts[0]:
                choice.deltas.opening = part, part_fields["delta"]
            choice.read(part, part_fields, part_fields["delta"], wire_index)
            self._queue.send(part)

    def _choice_for(self, event: Event, fields: Json) -> ChoiceReader:
        if (index := as_count(fields.get("index"))) is None:
            index = fields["index"] = next(at for at, other in enumerate(event.data["choices"]) if other is fields)
            self._changes.edited(event, Rule.CHUNK_SHAPE)
        if index and self._merges_choices():
            self._changes.set(event, fields, "index", index := 0, Rule.CHOICES_SPLIT)
        return self.by_index.get(index) or self._open_choice(index)

    def _open_choice(self, index: int) -> ChoiceReader:
        if len(self.choices) >= limits.CALLS:
            raise limits.LimitError("choices in one reply", limits.CALLS)
        choice = self.by_index[index] = ChoiceReader(index, self._request, self._workspace)
        self.choices.append(choice.state)
        return choice

    def _merges_choices(self) -> bool:
        return self._wants_one_choice and self._changes.allows(Rule.CHOICES_SPLIT)

    def _read_usage_beside_choices(self, event: Event) -> bool:
        """Returns whether the chunk was only a carrier for its usage, after the finish, and is dealt with."""
        choices, known = event.data["choices"], self.by_index.values()
        if known and all(choice.is_finished for choice in known):
            labels = {choice.label for choice in known} | {""}
            if all(_is_blank(fields) and as_text(fields.get("finish_reason")) in labels for fields in choices):
                self._changes.set(event, event.data, "choices", [], Rule.USAGE_SHAPE)
                self._read_choiceless(event)
                return True
        self.usage.read(event, in_place=any(fields.get("finish_reason") for fields in choices))
        return False


def _is_blank(choice: Json) -> bool:
    return not any(value for key, value in as_object(choice.get("delta")).items() if key != "role")

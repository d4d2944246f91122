"""Reads a stream of chat chunks, and ends it."""

from collections.abc import Iterable

from ... import jsontext
from ...core import Call, Event, Failure, Finish, Ledger
from ...jsontext import Json, as_count, as_object, as_objects, as_one_or_more_objects, as_text
from ...limits import LimitError
from ...rules import Rule
from ...wire import sse
from ..codec import KEEP_ALIVE_WORD, Codec, CodecSettings, Inlet
from ..model import Request, error_message
from . import errors, layout, strict
from .choice import Choice
from .deltas import Deltas
from .document import CHUNK, REASONING_KEYS
from .envelope import Envelope, has_extras
from .request import names_a_tool
from .usage import Usage


class ChatCodec(Codec):
    replaces_reused_ids = False

    def __init__(self, request: Request, ledger: Ledger, settings: CodecSettings) -> None:
        super().__init__(request, ledger, settings)
        self.choices: dict[int, Choice] = {}
        self.released: dict[Choice, list[Call]] = {}
        self._envelope = Envelope(ledger, request.model, self._ids.mint)
        self._one_choice = bool(request.body) and request.body.get("n") in (None, 1)
        self._usage = Usage(ledger, self.outbox)
        self._done: Event | None = None

    @property
    def finished(self) -> bool:
        choices = self.choices.values()
        return self.ended or (bool(choices) and all(choice.finished for choice in choices))

    def _read(self, event: Event) -> None:
        chunk = event.data
        choices = chunk.get("choices")
        if type(choices) is list and len(choices) == 1 and type(fields := choices[0]) is dict:
            if "content_filter_offsets" in fields and "delta" not in fields and not self.from_document:
                self._read_annotation(event, fields)
                return
            if not ("error" in chunk or "error" in fields or fields.get("finish_reason")):
                self._read_choices(event)
                return
        elif choices := as_one_or_more_objects(choices):
            self.ledger.set(event, chunk, "choices", choices, Rule.CHUNK_SHAPE)
        else:
            self._read_choiceless(event)
            return
        error = errors.take_error(event, self.ledger)
        split = len(choices) > 1 and self._one_choice and self.ledger.allows(Rule.CHOICES_SPLIT)
        for part in layout.split_choices(event, self.ledger) if split else [event]:
            self._read_choices(part)
        if error:
            self.fail(Failure(Rule.MID_STREAM_ERROR, error_message(error)), self.ledger.make(error))

    def _read_annotation(self, event: Event, fields: Json) -> None:
        """Azure's asynchronous filter judges text that has been sent, even after the finish."""
        choice = self.choices.get(as_count(fields.get("index")) or 0)
        if choice and fields.get("finish_reason") == "content_filter":
            choice.filtered_late = True
        self.outbox.queue.append(event)

    def _read_choiceless(self, event: Event) -> None:
        chunk = event.data
        if event.name == b"error" or errors.is_error(chunk):
            self.fail(Failure(Rule.MID_STREAM_ERROR, error_message(chunk)), event)
            return
        self.ledger.remove(event, chunk, "error", Rule.DELTA_PADDING)
        labels = (chunk.get("type"), chunk.get("object"), (event.name or b"").decode(errors="replace"))
        if not chunk.get("usage") and any(KEEP_ALIVE_WORD.fullmatch(as_text(label)) for label in labels):
            self.ledger.drop(event, Rule.SSE_FRAMING)
            return
        self.ledger.set(event, chunk, "choices", [], Rule.CHUNK_SHAPE)
        if chunk.get("usage") is not None:
            self._usage.read(event, in_place=True)
        if self._envelope.id is not None and (event.changed or chunk.get("usage")):
            self._envelope.mend(event)
        self.outbox.queue.append(event)

    def _read_choices(self, event: Event) -> None:
        chunk, envelope = event.data, self._envelope
        sound = chunk.get("object") == CHUNK and type(chunk.get("created")) is int and "model" in chunk
        if not sound or chunk.get("id", "") != envelope.id:
            envelope.mend(event)
            self._ids.reply_id = envelope.id or ""
        if chunk.get("usage") is not None and self._read_usage_beside_choices(event):
            return
        for fields in chunk["choices"]:
            wire_index = fields.get("index")
            choice = self.choices.get(wire_index) if type(wire_index) is int else None
            choice = choice or self._choice_for(event, fields)
            delta = choice.deltas.tidy(event, fields)
            if delta.get("tool_calls") and layout.is_crowded(delta):
                self._read_in_parts(event, fields, choice, as_count(wire_index) or 0)
            else:
                try:
                    choice.read(event, fields, delta, as_count(wire_index) or 0)
                except LimitError:
                    if not any(as_object(other.get("delta")).get("tool_calls") for other in chunk["choices"]):
                        self.outbox.queue.append(event)
                    raise
        self.outbox.queue.append(event)
        if len(self.choices) > 1:
            for other in self.choices.values():
                if other is not choice:
                    other.send_plain_finish()

    def _read_in_parts(self, event: Event, fields: Json, choice: Choice, wire_index: int) -> None:
        opens = choice.deltas.opening and choice.deltas.opening[0] is event
        *parts, _ = layout.split_delta(event, fields, self.ledger)
        for part in parts:
            part_fields = part.data["choices"][0]
            if opens and part is parts[0]:
                choice.deltas.opening = part, part_fields["delta"]
            choice.read(part, part_fields, part_fields["delta"], wire_index)
            self.outbox.queue.append(part)
        choice.read(event, fields, fields["delta"], wire_index)

    def _choice_for(self, event: Event, fields: Json) -> Choice:
        if (index := as_count(fields.get("index"))) is None:
            choices = event.data["choices"]
            index = fields["index"] = next(at for at, other in enumerate(choices) if other is fields)
            self.ledger.change(event, Rule.CHUNK_SHAPE)
        if index and self._one_choice and self.ledger.allows(Rule.CHOICES_SPLIT):
            self.ledger.set(event, fields, "index", index := 0, Rule.CHOICES_SPLIT)
        if index not in self.choices:
            turn, streamed = self._new_turn(), self.request.streamed or not self.from_document
            turn.roster.trusts_slots = self.from_document
            deltas = Deltas(self.ledger, turn.roster, self.request, streamed=streamed)
            self.choices[index] = Choice(index, turn, deltas, self.ledger, self.outbox)
            self.choices[index].may_stop = names_a_tool(self.request.body)
        return self.choices[index]

    def _read_usage_beside_choices(self, event: Event) -> bool:
        """Returns whether the chunk was only a carrier for its usage, after the finish, and is dealt with."""
        choices = event.data["choices"]
        finishing = any(fields.get("finish_reason") for fields in choices)
        deltas = (as_object(fields.get("delta")) | {"role": None} for fields in choices)
        if self.finished and not any(any(delta.values()) for delta in deltas):
            labels = {choice.label for choice in self.choices.values()} | {None, ""}
            if all(as_text(fields.get("finish_reason")) in labels for fields in choices):
                self.ledger.set(event, event.data, "choices", [], Rule.USAGE_SHAPE)
                self._read_choiceless(event)
                return True
        self._usage.read(event, in_place=finishing)
        return False

    def _read_done(self, frame: sse.Frame) -> None:
        done = self._verbatim(sse.DONE_EVENT if frame.flaw else frame.raw)
        if self.ended:
            self.ledger.drop(done, Rule.DONE_MARKER)
            return
        if frame.flaw:
            self.ledger.note(frame.flaw)
        self._done = done
        self._end(deliberate=True)

    def _read_late(self, event: Event) -> None:
        deltas = [as_object(fields.get("delta")) for fields in as_objects(event.data.get("choices"))]
        if any(delta.get("tool_calls") or delta.get("function_call") for delta in deltas):
            self.ledger.drop(event, Rule.DATA_AFTER_END)
        elif any(delta.get("content") for delta in deltas):
            self.ledger.note(Rule.DATA_AFTER_END)
            self.outbox.queue.append(event)
        elif self._done and self._done.waits and event.data.get("usage"):
            self.ledger.change(event, Rule.DONE_MARKER)
            event.data["choices"] = []
            self._envelope.mend(event)
            self.outbox.write(event)
            self._done.waits = 0
        else:
            self.ledger.drop(event, Rule.DONE_MARKER)

    def _end(self, *, deliberate: bool) -> None:
        spent = len(self.choices) == 1 and self.request.spent_by(self._usage.latest.get("completion_tokens"))
        outcomes = {
            choice: choice.turn.check(choice.finish(deliberate=deliberate), at_limit=spent or choice.at_limit)
            for choice in self.choices.values()
        }
        failure = next((outcome.failure for outcome in outcomes.values() if outcome.failure), None)
        if failure or not outcomes:
            self.fail(failure or Failure(Rule.DAMAGED_EVENT, "The upstream's reply holds no choice."))
            return
        self.ended = True
        for choice, outcome in outcomes.items():
            choice.write_ending(outcome, self._envelope)
            self.released[choice] = list(outcome.calls)
        if self._usage.needs_chunk:
            chunk = self._envelope.chunk() | {"usage": self._usage.latest}
            self.outbox.queue.append(self.ledger.make(chunk, Rule.USAGE_SHAPE))
        self.outbox.flush()
        if self._done:
            # Usage that was asked for may still follow a premature marker, and goes ahead of it.
            owed = as_object(self.request.body.get("stream_options")).get("include_usage") and not self._usage.latest
            self._done.waits = int(bool(owed))
            self.outbox.queue.append(self._done)
        elif all(outcome.finish is not Finish.CUT for outcome in outcomes.values()):
            self.ledger.note(Rule.DONE_MARKER)
            self.outbox.queue.append(self._verbatim(sse.DONE_EVENT))

    def _drop_calls(self, rule: Rule) -> None:
        for choice in self.choices.values():
            choice.drop_calls(rule)

    def _drop_ending(self, rule: Rule) -> None:
        for choice in self.choices.values():
            choice.drop_finish(rule)

    def _error_events(self, failure: Failure, cause: Event | None) -> Iterable[Event]:
        yield errors.error_event(failure, cause, self.ledger)
        # This finish is outside OpenAI's list. Copilot needs it to report an error at all.
        yield self.ledger.make(self._envelope.chunk({"index": 0, "delta": {}, "finish_reason": "error"}), failure.rule)

    def _idle_event(self) -> Event | None:
        """An empty delta, since a comment does not reset LangChain's idle timer."""
        choice = next(iter(self.choices.values()), None)
        if not choice or not choice.deltas.opening or self.ended:
            return None
        opening, delta = choice.deltas.opening
        idle = {}
        if "role" in delta and opening in self.outbox.queue:  # The role has to be on the first delta.
            self.ledger.remove(opening, delta, "role", Rule.KEEP_ALIVE)
            idle = {"role": "assistant"}
        chunk = self._envelope.chunk({"index": choice.index, "delta": idle, "finish_reason": None})
        return self._verbatim(sse.encode(jsontext.to_bytes(chunk)))

    def _inlet_of(self, event: Event) -> Inlet | None:
        key = self._only_key(event) if len(self.choices) == 1 and not self.settings.strict else None
        if key is None:
            return None
        (choice,), delta = self.choices.values(), event.data["choices"][0]["delta"]
        if choice.deltas.has_messages:
            return None
        if key == "tool_calls":
            return Inlet("arguments", delta[key][0]["function"]["arguments"], event.owner[0].call.let_pass)
        if key not in ("content", *REASONING_KEYS) or choice.deltas.made_reasoning:
            return None
        return Inlet(key, delta[key], choice.turn.taker(reasoning=key != "content"), choice.deltas.said[key].extend)

    def _carries_only_text(self, event: Event) -> bool:
        event.changed |= self.settings.strict  # A run's own bytes would escape the stripping.
        return event.waits == 1 and self._only_key(event) in ("content", "tool_calls")

    def _only_key(self, event: Event) -> str | None:
        """The one field of its delta that a chunk fills, if the chunk says nothing else."""
        choices = event.data["choices"]
        if len(choices) != 1 or has_extras(choices[0]) or not self._envelope.is_routine(event.data):
            return None
        filled: list[str] = [key for key, value in choices[0]["delta"].items() if value]
        return filled[0] if len(filled) == 1 and (filled != ["tool_calls"] or _is_bare_fragment(event)) else None

    def _prepare(self, event: Event) -> None:
        if self.settings.strict:
            strict.strip(event, self.ledger, legacy="functions" in self.request.body)
        if event.changed and self._envelope.says_nothing(event.data):
            event.dropped = True


def _is_bare_fragment(event: Event) -> bool:
    entry, *others = event.owner
    filled = {key for key, value in entry.fields.items() if value} - {"index"}
    return (
        not others
        and len(entry.call.fragments) > 2
        and filled == {"function"}
        and not entry.fields["function"].get("name")
    )

"""What Messages and Responses have in common: typed events about numbered parts that open and close.

A part's number is written only as its events leave, so parts can be added and dropped until then.
"""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import ClassVar

from .. import limits
from ..core import Call, Event, Finish, Ledger, Outcome
from ..jsontext import Json, as_text
from ..rules import Rule
from .codec import Codec, CodecSettings
from .model import Request


class Kind(Enum):
    TEXT = auto()
    REASONING = auto()
    CALL = auto()
    OPAQUE = auto()  # Server tools, sealed content and whatever is not known.


@dataclass(eq=False)
class Part:
    """A content block or an output item. It is the `owner` of its events."""

    kind: Kind
    call: Call | None = None
    index: int | None = None  # Given when its first event leaves.
    opening: Event | None = None  # While that is held.
    closing: Event | None = None
    runnable: bool = False  # A client runs it when it closes, although it is not a call to check.
    made_by: Rule | None = None
    dropped_by: Rule | None = None
    edited_by: Rule | None = None


class PartsCodec[P: Part](Codec):
    own_events: ClassVar[tuple[str, ...]]  # What the types of the events about a reply start with.
    last_events: ClassVar[tuple[str, ...]]  # Those that close something, and say nothing new if repeated.

    def __init__(self, request: Request, ledger: Ledger, settings: CodecSettings) -> None:
        super().__init__(request, ledger, settings)
        self.turn = self._new_turn()
        self.parts: list[P] = []
        self._numbered = 0
        self._shifted_by = Rule.PART_INDEX_WRONG  # Or the rule that added or dropped an earlier part.
        self._unshown: P | None = None  # A text part that may yet turn out to hold nothing but markup.

    @abstractmethod
    def _read_typed(self, event: Event, kind: str) -> None: ...

    @abstractmethod
    def _events_for_call(self, call: Call) -> list[Event]:
        """A whole new part for the call."""

    @abstractmethod
    def _events_for_reasoning(self, text: str) -> list[Event]:
        """A whole new part for the reasoning."""

    @abstractmethod
    def _write_call(self, part: P, call: Call, unsent: str) -> None:
        """Finish the held events of a checked call. `unsent` is what none of its deltas can carry."""

    @abstractmethod
    def _text_of(self, event: Event) -> str | None:
        """What a held event of a text part adds to it, or None if it adds something other than text."""

    def _read(self, event: Event) -> None:
        kind = event.data.get("type")
        if type(kind) is not str or kind.encode(errors="replace") != event.name:
            kind = self._label(event)
        if self._unshown and self._unshown.closing and not self.turn.holds_text:
            self._show()
        self._read_typed(event, kind)

    def _read_late(self, event: Event) -> None:
        kind = as_text(event.data.get("type"))
        if kind in self.last_events:
            self.ledger.drop(event, Rule.EVENT_REPEATED)
        elif kind.startswith(self.own_events) or not kind:
            self.ledger.drop(event, Rule.DATA_AFTER_END)
        else:
            self._label(event)
            self.outbox.queue.append(event)

    def _label(self, event: Event) -> str:
        """Make the `event:` line and the `type` agree. The official SDKs skip events without the line."""
        named = (event.name or b"").decode(errors="replace")
        kind = as_text(event.data.get("type")) or named or ("error" if event.data.get("error") else "")
        if kind and kind.isprintable():
            self.ledger.set(event, event.data, "type", kind, Rule.FIELD_MISSING)
            if kind != named:
                event.name = kind.encode()
                self.ledger.change(event, Rule.SSE_FRAMING)
        return kind

    def _make(self, data: Json, *rules: Rule, owner: P | None = None) -> Event:
        event = self.ledger.make(data, *rules)
        event.name, event.owner = data["type"].encode(), owner
        return event

    def _open(self, part: P, event: Event) -> P:
        """Queue the event that opens a part. It is held while the part might still be dropped."""
        if len(self.parts) >= limits.PARTS:
            raise limits.LimitError("blocks or items in one reply", limits.PARTS)
        if not self.turn.holds_text:
            self._show()
        self.parts.append(part)
        event.owner = part
        self.outbox.queue.append(event)
        if part.call or (part.kind is Kind.TEXT and self.request.context.tools and not self._unshown):
            part.opening = event
            event.waits += 1
            self._unshown = self._unshown if part.call else part
        return part

    def _add_text(self, part: P, event: Event, holder: Json, key: str) -> None:
        if not holder[key]:
            return
        if part.kind is not Kind.TEXT:
            self.turn.add_reasoning(holder[key])
        elif self.turn.add_text(event, holder, key):
            self._show()
        if self._unshown and self._unshown is not part and not self.turn.holds_text:
            self._show()

    def _let_open(self, part: P) -> None:
        if part.opening:
            part.opening.waits -= 1
            part.opening = None

    def _show(self) -> None:
        """Let the held text part open, after any reasoning that was taken out of it."""
        if part := self._unshown:
            self._unshown = None
            if part.opening and (moved := self.turn.take_reasoning()):
                self.outbox.insert(self.outbox.queue.index(part.opening), self._events_for_reasoning(moved))
            self._let_open(part)

    def _conclude(self, finish: Finish, output_tokens: object, position: Event | None) -> Outcome:
        """Check and release the reply's parts. New ones go ahead of `position`, or else last."""
        outcome = self.turn.check(finish, at_limit=self.request.spent_by(output_tokens))
        if outcome.failure:
            return outcome
        self.ended = True
        unsent = self.turn.release(outcome)
        for part in self.parts:
            if part.call and part.call in outcome.calls and not part.call.made:
                self._write_call(part, part.call, unsent.get(part.call, ""))
            elif part.call:
                part.dropped_by = self.turn.dropped.get(part.call, Rule.CALL_TYPE_WRONG)
        if outcome.finish is not Finish.NORMAL:
            self._drop_calls(Rule.TRUNCATED_CALL)
        self._drop_emptied_text()
        self._show()
        moved = self.turn.take_reasoning()
        made = self._events_for_reasoning(moved) if moved else []
        made += [event for call in outcome.calls if call.made for event in self._events_for_call(call)]
        self._insert_before(position, made)
        return outcome

    def _insert_before(self, position: Event | None, events: Sequence[Event]) -> None:
        queue = self.outbox.queue
        self.outbox.insert(queue.index(position) if position else len(queue), events)

    def _drop_emptied_text(self) -> None:
        """Drop text parts that held only markup: an empty block is refused when it is sent back."""
        rules: dict[Part, Rule] = {}
        filled: set[Part] = set()
        for event in self.outbox.queue:
            if (part := event.owner) and part.kind is Kind.TEXT and part.index is None:
                if event.piece and event.piece.rule:
                    rules[part] = event.piece.rule
                if self._text_of(event) != "":
                    filled.add(part)
        for part in rules.keys() - filled:
            part.dropped_by = rules[part]

    def _drop_calls(self, rule: Rule) -> None:
        for part in self.parts:
            if part.call or part.runnable:
                part.dropped_by = rule

    def _number(self, event: Event, part: P, key: str) -> None:
        """Write the part's number into an event that is leaving, or drop the event with its part."""
        if part.dropped_by:
            self.ledger.drop(event, part.dropped_by)
            self._shifted_by = part.dropped_by
            return
        if part.index is None:
            part.index, self._numbered = self._numbered, self._numbered + 1
            self._shifted_by = part.made_by or self._shifted_by
        if (piece := event.piece) and piece.rule:
            part.edited_by = piece.rule
        given = event.data.get(key)
        if given != part.index or type(given) is not int:
            event.data[key] = part.index
            if event.raw:
                self.ledger.change(event, self._shifted_by if type(given) is int else Rule.FIELD_MISSING)

    def _end_unfinished(self) -> None:
        """The body ended with no finish. Text passes as it came, but no call does."""
        if failure := self.turn.check(Finish.CUT).failure:
            self.fail(failure)
            return
        self.ledger.note(Rule.TRUNCATED_REPLY)
        self.turn.withhold()
        self._drop_calls(Rule.TRUNCATED_CALL)

    def _as_made_part(self, part: P, events: Iterable[Json], rules: Sequence[Rule]) -> list[Event]:
        self.parts.append(part)
        part.made_by = rules[0]
        return [self._make(data, *rules, owner=part) for data in events]

"""What Messages and Responses have in common: numbered parts that open and close.

A part's number is written only as its events leave, so parts can be added and dropped until then.
That matters for text too: a part that holds nothing but a leaked call must not be sent at all, because
an empty one is refused when it comes back. So the event that opens a text waits for the first words.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from .. import limits
from ..core import (
    CheckedCall,
    ChoiceState,
    Event,
    Finish,
    FinishedCall,
    FinishedTurn,
    HoldReason,
    Outcome,
    QueueHold,
    ReceivedCall,
    Workspace,
)
from ..jsontext import Json
from ..rules import Rule
from . import typed_events


class PartKind(Enum):
    TEXT = auto()
    REASONING = auto()
    CALL = auto()
    OPAQUE = auto()  # Server tools, sealed content and whatever is not known.


@dataclass(eq=False)
class ReplyPart:
    """A content block or an output item."""

    kind: PartKind
    call: ReceivedCall | None = None
    checked: CheckedCall | None = None
    runnable: bool = False  # A client runs it when it closes, although it is not a call to check.
    index: int | None = None  # Given when its first event leaves.
    opening: Event | None = None
    closing: Event | None = None
    made_by: Rule | None = None
    dropped_by: Rule | None = None
    edited_by: Rule | None = None


class PartList[P: ReplyPart]:
    """`reasoning_part` gives a whole new part for text that turned out to be reasoning, and its events."""

    def __init__(self, workspace: Workspace, reasoning_part: Callable[[str], tuple[P, Iterable[Json]]]) -> None:
        self.all: list[P] = []
        self.owners: dict[Event, P] = {}  # For the events that have not left.
        self.choice = ChoiceState(workspace)
        self._changes, self._queue, self._reasoning_part = workspace.changes, workspace.queue, reasoning_part
        self._may_leak = bool(workspace.context.tools)
        self._unshown: tuple[P, QueueHold] | None = None  # The text that may yet hold nothing but markup.
        self._by_call: dict[ReceivedCall | None, P] = {}
        self._numbered = 0
        self._shifted_by = Rule.PART_INDEX_WRONG  # Or the rule that added or dropped an earlier part.

    def send(self, event: Event, part: P | None) -> Event:
        if part:
            self.owners[event] = part
        self._queue.send(event)
        return event

    def make(self, part: P, data: Json, *rules: Rule) -> Event:
        event = typed_events.make(self._changes, data, *rules)
        self.owners[event] = part
        return event

    def make_whole(self, part: P, events: Iterable[Json], rules: Sequence[Rule]) -> list[Event]:
        self.all.append(part)
        made = [self.make(part, data, *rules) for data in events]
        part.made_by, part.closing = rules[0], made[-1]
        return made

    def open(self, part: P, event: Event) -> P:
        if len(self.all) >= limits.PARTS:
            raise limits.LimitError("blocks or items in one reply", limits.PARTS)
        self.show_if_decided()
        self.all.append(part)
        part.opening = self.send(event, part)
        if part.call:
            self._by_call[part.call] = part
            self._queue.hold(event, HoldReason.CALL_PART, part.call)
        elif part.kind is PartKind.TEXT and self._may_leak and not self._unshown:
            self._unshown = part, self._queue.hold(event, HoldReason.EMPTY_PART)
        return part

    def set_closing(self, part: P, event: Event) -> None:
        """The caller queues the event. Clients run a call on it, whatever follows."""
        part.closing, self.owners[event] = event, part
        if part.call or part.runnable:
            self._queue.hold(event, HoldReason.CALL_END, part.call)

    def add_text(self, part: P, event: Event, holder: Json, key: str) -> None:
        if not holder[key]:
            return
        if part.kind is not PartKind.TEXT:
            self.choice.add_reasoning(holder, key)
        elif self.choice.add_text(event, holder, key):
            self.show()
        if self._unshown and self._unshown[0] is not part:
            self.show_if_decided()

    def show_if_closed(self) -> None:
        if self._unshown and self._unshown[0].closing:
            self.show_if_decided()

    def show_if_decided(self) -> None:
        if not self.choice.holds_text:
            self.show()

    def show(self) -> None:
        """Let the held text part open, after any reasoning that was taken out of it."""
        if self._unshown:
            (_, hold), self._unshown = self._unshown, None
            self._queue.insert_before(hold.event, self._moved_reasoning())
            self._queue.release(hold)

    def settle(self, outcome: Outcome, text_of: Callable[[Event], str | None]) -> list[Event]:
        """Tell each part what has become of it. Returns the events of any reasoning that still needs a place.

        `text_of` gives what a held event of a text part adds to it, or None if that is not text.
        """
        for call in outcome.calls:
            if (part := self._by_call.get(call.received)) and call.made:
                part.dropped_by = call.rules[-1]
            elif part:
                part.checked = call
        for dropped, rule in outcome.dropped.items():
            self._by_call[dropped].dropped_by = rule
        if outcome.finish is not Finish.NORMAL:
            self.drop_calls(Rule.TRUNCATED_CALL)
        return self.settle_text(text_of)

    def settle_text(self, text_of: Callable[[Event], str | None], empty_rule: Rule | None = None) -> list[Event]:
        """The same for the texts alone. With an `empty_rule`, one that came empty is dropped too."""
        self._drop_emptied_text(text_of, empty_rule)
        self.show()
        return self._moved_reasoning()

    def drop_calls(self, rule: Rule) -> None:
        for part in self.all:
            if part.call or part.runnable:
                part.dropped_by = rule

    def _drop_emptied_text(self, text_of: Callable[[Event], str | None], empty_rule: Rule | None) -> None:
        rules: dict[P, Rule] = {}
        filled: set[P] = set()
        for event in self._queue:
            if (part := self.owners.get(event)) and part.kind is PartKind.TEXT and part.index is None:
                if rule := event.text_rule or empty_rule:
                    rules[part] = rule
                if text_of(event) != "":
                    filled.add(part)
        for part in rules.keys() - filled:
            part.dropped_by = rules[part]

    def finished_turns(self, outcomes: Sequence[Outcome], reasoning: Iterable[Json]) -> list[FinishedTurn]:
        calls = [FinishedCall.of(call, {}) for outcome in outcomes for call in outcome.calls]
        blocks = [] if self.choice.recovered_from_reasoning else list(reasoning)
        return [FinishedTurn(calls, {"blocks": blocks} if blocks else {})]

    def number(self, event: Event, key: str) -> P | None:
        """Write its part's number into an event that is leaving, or drop the event with its part.

        Returns the part, if the event has one and does leave.
        """
        part = self.owners.pop(event, None)
        if part is None or event.dropped:
            return None
        if part.dropped_by:
            self._changes.drop(event, part.dropped_by)
            self._shifted_by = part.dropped_by
            return None
        if part.index is None:
            part.index, self._numbered = self._numbered, self._numbered + 1
            self._shifted_by = part.made_by or self._shifted_by
        part.edited_by = event.text_rule or part.edited_by
        given = event.data.get(key)
        if given != part.index or type(given) is not int:
            event.data[key] = part.index
            if event.raw:
                self._changes.edited(event, self._shifted_by if type(given) is int else Rule.FIELD_MISSING)
        return part

    def _moved_reasoning(self) -> list[Event]:
        moved = self.choice.take_reasoning()
        return self.make_whole(*self._reasoning_part(moved), [Rule.MARKUP_FRAMING]) if moved else []

"""Events in flight, the pieces of text that hold them back, and the ledger of changes to them."""

from collections import deque
from collections.abc import Collection
from typing import Any

from ..findings import EventRanges, Finding
from ..jsontext import Json
from ..rules import Rule

_DETAILS_PER_RULE = 8
_DETAIL_LENGTH = 240


class Event:
    """One event: its original bytes, and its JSON, which is edited in place and sent only if `changed`."""

    __slots__ = ("changed", "data", "dropped", "name", "number", "owner", "piece", "place", "raw", "run", "waits")

    def __init__(self, number: int, data: Json, raw: bytes = b"", name: bytes | None = None) -> None:
        self.number = number  # Of the upstream event that this is, or that it was made because of.
        self.data = data
        self.raw = raw
        self.name = name
        self.changed = not raw
        self.dropped = False
        self.waits = 0  # How many decisions are still open. It is sent when none is.
        self.piece: Piece | None = None
        self.owner: Any = None  # What it belongs to, in the codec's terms,
        self.place: Any = None  # and where in that.
        self.run: list[bytes] | None = None  # The events after it that were folded into it.


class Piece:
    """Text that waits for a decision, and the place where the decision is to be written."""

    __slots__ = ("event", "holder", "key", "rule", "strand")

    def __init__(self, strand: "deque[Piece]", event: Event, holder: Json, key: str) -> None:
        self.strand, self.event, self.holder, self.key = strand, event, holder, key
        self.rule: Rule | None = None  # Why the text changed, if it did.
        strand.append(self)
        event.piece = self
        event.waits += 1

    @property
    def text(self) -> str:
        text: str = self.holder[self.key]
        return text

    def absorb_next(self, following: "Piece") -> bool:
        """Take over the text of the piece that came straight after, if both still wait."""
        strand = self.strand
        if len(strand) < 2 or strand[-1] is not following or strand[-2] is not self:
            return False
        self.holder[self.key] += strand.pop().text
        following.event.piece = None
        return True

    def release(self) -> None:
        self.event.waits -= 1


class Ledger:
    """Every change goes through here, which is what gives each one a named rule."""

    def __init__(self, disabled: Collection[Rule] = ()) -> None:
        self.now = 0  # The number of the event being read.
        self.origins = EventRanges()
        self.muted: Collection[Rule] = ()
        self.has_changes = False
        self._disabled = disabled
        self.journal: set[EventRanges] | None = None  # While set, it collects the lists that an event is entered in.
        self._found: dict[Rule, dict[str, EventRanges]] = {}

    @property
    def findings(self) -> list[Finding]:
        return [
            Finding(rule, detail, events, self.origins)
            for rule, details in self._found.items()
            for detail, events in details.items()
        ]

    def allows(self, rule: Rule) -> bool:
        """Ask just before applying an interpreted rule."""
        if rule in self._disabled:
            self.note(Rule.RULE_DISABLED, str(rule))
            if self.journal is not None:  # The question may be about this event's text, so it is like no other.
                self.journal.add(EventRanges())
            return False
        return True

    def note(self, rule: Rule, detail: str = "", event: Event | None = None) -> None:
        if rule in self.muted:
            return
        details = self._found.setdefault(rule, {})
        if (events := details.get(detail)) is None:
            detail = detail[:_DETAIL_LENGTH] if len(details) < _DETAILS_PER_RULE else ""
            events = details.setdefault(detail, EventRanges())
        if self.journal is not None:
            self.journal.add(events)
        if event is None:
            events.add(self.now)
        else:
            events.add(event.number, 1 + len(event.run or ()))

    def change(self, event: Event, rule: Rule, detail: str = "") -> None:
        event.changed = True
        self.has_changes = self.has_changes or rule not in self.muted
        self.note(rule, detail, event)

    def drop(self, event: Event, rule: Rule, detail: str = "") -> None:
        event.dropped = True
        self.change(event, rule, detail)

    def make(self, data: Json, *rules: Rule, cause: Event | None = None) -> Event:
        event = Event(self.now if cause is None else cause.number, data)
        for rule in rules:
            self.change(event, rule)
        return event

    def set(self, event: Event, holder: Json, key: str, value: Any, rule: Rule) -> None:
        if key not in holder or holder[key] != value:
            holder[key] = value
            self.change(event, rule)

    def remove(self, event: Event, holder: Json, key: str, rule: Rule) -> None:
        if key in holder:
            del holder[key]
            self.change(event, rule)

    def rewrite(self, piece: Piece, text: str, rules: Collection[Rule]) -> None:
        if text != piece.text:
            piece.holder[piece.key] = text
            for piece.rule in rules:
                self.change(piece.event, piece.rule)

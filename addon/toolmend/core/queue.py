"""The events on their way to the client. They leave in order, each once nothing holds it.

This is where "no client can run an unchecked call" is enforced. A hold on a part of a call is lifted
early only if that call is live, and never the hold on the event that completes it. At the ending,
an event that is still tied to a call leaves only if the call has passed its check.
"""

from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from .. import limits
from .calls.received import ReceivedCall
from .events import Event

# A megabyte of held arguments is tens of thousands of events. Deep in such a hold they are merged
# into runs, so that the decision at the end costs little and does not stall other streams.
_MERGE_AFTER = 1024
_RUN_LENGTH = 256


class HoldReason(Enum):
    MARKUP = auto()  # Its text may be a call.
    EMPTY_PART = auto()  # It opens a text that may turn out to hold nothing but markup.
    CALL_PART = auto()  # It holds the header or some arguments of a call.
    CALL_END = auto()  # A client runs a call when it gets this.
    FINISH = auto()  # Clients stop reading here.
    USAGE = auto()  # It is the end marker, and usage may still come. Only this outlasts the ending.


@dataclass(eq=False, slots=True)
class QueueHold:
    event: Event
    reason: HoldReason
    call: ReceivedCall | None = None  # None also for a call that is not ours to check.


class OutputQueue:
    def __init__(self) -> None:
        self._events: deque[Event] = deque()
        self._holds: dict[Event, list[QueueHold]] = {}
        self._call_parts: dict[ReceivedCall | None, list[QueueHold]] = {}
        self._barred: set[Event] = set()
        self._runs: dict[Event, list[bytes]] = {}  # The bytes of the events that were merged into each.
        self._held_bytes = 0
        self.has_live_call = False

    def __len__(self) -> int:
        return len(self._events)

    def __iter__(self) -> Iterator[Event]:
        return iter(self._events)

    def __contains__(self, event: Event) -> bool:
        return event in reversed(self._events)

    @property
    def first(self) -> Event | None:
        return self._events[0] if self._events else None

    def send(self, *events: Event) -> None:
        self._events += events

    def insert_before(self, anchor: Event | None, events: Sequence[Event]) -> None:
        """With no anchor, they go last."""
        self._insert(self._events.index(anchor) if anchor else len(self._events), events)

    def insert_after(self, anchor: Event | None, events: Sequence[Event]) -> None:
        """With no anchor, they go first."""
        self._insert(self._events.index(anchor) + 1 if anchor else 0, events)

    def move_after(self, anchor: Event, event: Event) -> None:
        self._events.remove(event)
        self.insert_after(anchor, [event])

    def last(self, wanted: Callable[[Event], object]) -> Event | None:
        return next(filter(wanted, reversed(self._events)), None)

    def hold(self, event: Event, reason: HoldReason, call: ReceivedCall | None = None) -> QueueHold:
        hold = QueueHold(event, reason, call)
        self._holds.setdefault(event, []).append(hold)
        if reason is HoldReason.CALL_PART:
            self._call_parts.setdefault(call, []).append(hold)
        return hold

    def release(self, hold: QueueHold) -> None:
        is_live = hold.call is not None and hold.call.live
        if hold.reason is HoldReason.CALL_END or (hold.reason is HoldReason.CALL_PART and not is_live):
            raise RuntimeError("only the ending releases a call")
        self._lift(hold)

    def release_live(self, call: ReceivedCall) -> None:
        """Let all go that has come so far of a live call, up to any event that completes it."""
        self.has_live_call = True
        for hold in self._call_parts.pop(call, ()):
            self.release(hold)

    def untie(self, event: Event, call: ReceivedCall) -> None:
        """The caller has taken the call out of the event, so the rest of it may leave."""
        for hold in [hold for hold in self._holds.get(event, ()) if hold.call is call]:
            self._lift(hold)

    def end(self, passed: Collection[ReceivedCall | None]) -> None:
        """Lift the holds, and bar each event that is tied to a call that has not `passed`."""
        holds = [hold for holds in self._holds.values() for hold in holds if hold.reason is not HoldReason.USAGE]
        for hold in holds:
            if hold.reason in (HoldReason.CALL_PART, HoldReason.CALL_END) and hold.call not in passed:
                self._barred.add(hold.event)
            self._lift(hold)
        self._call_parts.clear()

    def close(self) -> None:
        """Nothing more will come, so nothing waits for it."""
        self.end(())
        self._holds.clear()

    def drain(self, prepare: Callable[[Event], None], write: Callable[[Event, Sequence[bytes]], None]) -> None:
        """Prepare each event that is ready and, if it may leave, write it, with the bytes of its run."""
        events = self._events
        while events and (event := events[0]) not in self._holds:
            prepare(event)
            if not event.dropped and event not in self._barred:
                write(event, self._runs.get(event, ()))
            self._runs.pop(events.popleft(), None)  # Only now, so that an exception does not lose it.
        if not events:
            self._held_bytes = 0

    def count_held(self, size: int) -> tuple[Event, Event] | None:
        """Count an event that has to wait. Deep in a hold, returns the last two if they might be one run."""
        self._held_bytes += size
        if self._held_bytes > limits.HELD_BYTES:
            raise limits.LimitError("held events", limits.HELD_BYTES)
        if len(self._events) <= _MERGE_AFTER:
            return None
        head, last = self._events[-2], self._events[-1]
        follows = last.number == head.number + head.count and head.count < _RUN_LENGTH
        return (head, last) if follows and all(len(self._holds.get(each, ())) == 1 for each in (head, last)) else None

    def merge_last(self) -> None:
        """Make the last event part of the run before it, which has taken over its text."""
        last = self._events.pop()
        head = self._events[-1]
        [hold] = self._holds.pop(last)
        if hold.reason is HoldReason.CALL_PART:
            self._call_parts[hold.call].pop()
        self._runs.setdefault(head, []).append(last.raw)
        head.count += 1
        head.changed |= last.changed
        last.dropped = True

    def surrender(self) -> list[tuple[Event, Sequence[bytes]]]:
        """Empty the queue after a bug, and return its events, each with the bytes of its run."""
        waiting: list[tuple[Event, Sequence[bytes]]] = [(event, self._runs.get(event, ())) for event in self._events]
        self._events.clear()
        self._holds.clear()
        return waiting

    def _insert(self, position: int, events: Sequence[Event]) -> None:
        self._events.rotate(-position)
        self._events.extendleft(reversed(events))
        self._events.rotate(position)

    def _lift(self, hold: QueueHold) -> None:
        holds = self._holds.get(hold.event, [])
        if hold in holds:
            holds.remove(hold)
            if not holds:
                del self._holds[hold.event]

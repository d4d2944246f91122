"""The queue of events on their way to the client. They leave in order, each once nothing holds it."""

from collections import deque
from collections.abc import Callable, Sequence

from .. import jsontext, limits
from ..core import Event, Ledger
from ..rules import Rule
from ..wire import sse

# A megabyte of held arguments is tens of thousands of events. Deep in such a hold they are folded
# into runs, so that the decision at the end costs little and does not stall other streams.
_FOLD_AFTER = 1024
_RUN_LENGTH = 255


class Outbox:
    def __init__(self, ledger: Ledger, prepare: Callable[[Event], None]) -> None:
        self.queue: deque[Event] = deque()
        self.written: list[bytes] = []
        self._ledger, self._prepare = ledger, prepare
        self._held_bytes = 0

    def insert(self, position: int, events: Sequence[Event]) -> None:
        self.queue.rotate(-position)
        self.queue.extendleft(reversed(events))
        self.queue.rotate(position)

    def drain(self) -> None:
        queue = self.queue
        while queue and not queue[0].waits:
            self.write(queue[0])
            queue.popleft()  # Only now, so that an exception does not lose it.
        if not queue:
            self._held_bytes = 0

    def flush(self) -> None:
        """Send everything: all decisions have been made."""
        while self.queue:
            self.write(self.queue[0])
            self.queue.popleft()

    def write(self, event: Event) -> None:
        if not event.dropped:
            self._prepare(event)
        if event.piece:
            event.piece = None  # The two refer to each other, and would wait for the garbage collector.
        if event.dropped:
            return
        if event.changed:
            self.written.append(sse.encode(jsontext.to_bytes(event.data), event.name))
            self._ledger.origins.add(event.number)
            if event.run:
                self._ledger.note(Rule.EVENTS_MERGED, event=event)
        elif event.run:
            self.written += (event.raw, *event.run)
            self._ledger.origins.add(event.number, 1 + len(event.run))
        else:
            self.written.append(event.raw)
            self._ledger.origins.add(event.number)

    def hold(self, size: int, only_text: Callable[[Event], bool]) -> None:
        """Account for an event that has to wait. `only_text` says whether one carries nothing but its piece."""
        self._held_bytes += size
        if self._held_bytes > limits.HELD_BYTES:
            raise limits.LimitError("held events", limits.HELD_BYTES)
        if len(self.queue) <= _FOLD_AFTER:
            return
        head, last = self.queue[-2], self.queue[-1]
        length = len(head.run or ())
        if not (head.piece and last.piece and last.number == head.number + length + 1 and length < _RUN_LENGTH):
            return
        if only_text(last) and (head.run or only_text(head)) and head.piece.absorb_next(last.piece):
            head.run = head.run or []
            head.run.append(self.queue.pop().raw)
            head.changed |= last.changed

"""Times one try: its first reads, and its longest holds."""

import heapq
from collections.abc import Callable

from ..normalizer import Normalizer

_TIMED_READS = 32  # Enough to find the first token.
_HOLDS_KEPT = 8


class Stopwatch:
    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self.began = clock()
        self.ended: float | None = None
        self.arrivals: list[tuple[int, float]] = []  # How many events had been read by when.
        self._longest: list[tuple[float, int]] = []  # A heap of the seconds for which an event was held.
        self._first_held: int | None = None
        self._held_since = 0.0

    @property
    def holds(self) -> list[tuple[int, float]]:
        return [(event, seconds) for seconds, event in self._longest]

    @property
    def held_for(self) -> float:
        """How long the present hold has lasted."""
        return 0.0 if self._first_held is None else self._clock() - self._held_since

    def after_read(self, normalizer: Normalizer) -> None:
        if len(self.arrivals) < _TIMED_READS:
            self.arrivals.append((normalizer.events_read, self._clock()))
        first_held = normalizer.first_held
        if first_held != self._first_held:
            self._end_hold()
            self._first_held, self._held_since = first_held, self._clock()

    def stop(self) -> None:
        if self.ended is None:
            self._end_hold()
            self.ended = self._clock()

    def _end_hold(self) -> None:
        if self._first_held is not None:
            heapq.heappush(self._longest, (self.held_for, self._first_held))
            if len(self._longest) > _HOLDS_KEPT:
                heapq.heappop(self._longest)
        self._first_held = None

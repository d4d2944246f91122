"""Findings: which rule applied to which events. Events are numbered from 0 on each side."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain

from .rules import Rule


class EventRanges:
    """A sequence of event numbers, stored as runs, so that a fault on every event takes no memory."""

    __slots__ = ("bounds",)

    def __init__(self, bounds: Iterable[int] = ()) -> None:
        self.bounds = list(bounds)  # start, stop, start, stop, ...

    def add(self, first: int, count: int = 1) -> None:
        bounds = self.bounds
        if bounds and bounds[-1] == first:
            bounds[-1] += count
        else:
            bounds += (first, first + count)

    def __iter__(self) -> Iterator[int]:
        return chain.from_iterable(map(range, self.bounds[::2], self.bounds[1::2]))


@dataclass(frozen=True, eq=False)
class Finding:
    rule: Rule
    detail: str
    events: EventRanges = field(default_factory=EventRanges)  # Empty if it is about the request or the connection.
    origins: EventRanges = field(default_factory=EventRanges)  # For each event that was sent, the one that caused it.

    @property
    def before(self) -> list[int]:
        """The upstream's events. One past the last stands for the end of the body."""
        return sorted(set(self.events))

    @property
    def after(self) -> list[int]:
        """The events that the client got in their place."""
        before = set(self.events)
        return [number for number, origin in enumerate(self.origins) if origin in before]

    def __repr__(self) -> str:
        return f"<Finding {self.rule}{self.detail and f' {self.detail!r}'}, {len(self.before)} events>"

"""The shape that like events share, and what the client gets for each of them."""

from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import reduce
from operator import getitem
from typing import Any

from ..core import Event
from ..core.intake import TextField
from .layout import EventLayout, Path, parse
from .rewriter import Rewriter


class SlotKind(Enum):
    """What may differ between like events."""

    TEXT = auto()  # The text, or a repeat of it.
    COPIED = auto()  # A value that the client gets as it came.
    RISING = auto()  # Such a value that is a number, and has only been seen to rise.
    STEPPING = auto()  # A number that rises by one, in whose place the client gets another that does.
    DROPPED = auto()  # A number that the client does not get.
    REPLACED = auto()  # A string in whose place the client always gets the same other one.


@dataclass(frozen=True, slots=True)
class TemplateSample:
    """What the machine made of one event."""

    raw: bytes
    name: bytes | None  # Of its frame.
    written: bytes
    event: Event
    field: TextField


class EventTemplate:
    """There is no `rewriter` if events pass as they came."""

    def __init__(
        self, sample: TemplateSample, kinds: dict[Path, SlotKind], upstream: EventLayout, rewriter: Rewriter | None
    ) -> None:
        self.kinds, self.take = kinds, sample.field.take
        self.texts: list[str] = []  # Of the events that were forwarded, and that the machine has not seen.
        self._sample, self._upstream, self._rewriter = sample, upstream, rewriter
        self._text, *self._repeats = self._slots(SlotKind.TEXT)
        self._rising, self._stepping = self._slots(SlotKind.RISING), self._slots(SlotKind.STEPPING)
        self._replacements = {
            slot: sample.event.data[str(upstream.paths[slot][0])] for slot in self._slots(SlotKind.REPLACED)
        }
        self._has_conditions = bool(self._repeats or self._rising or self._stepping or self._replacements)
        self._values: list[Any] = []
        self._last = sample.raw, sample.written

    def apply(self, raw: bytes) -> bytes:
        """What the client gets for `raw`, if that is one whole event that fits and can pass. Otherwise nothing."""
        values = self._upstream.match(raw)
        if values is None or (self._has_conditions and not self._follows(values)):
            return b""
        text = values[self._text]
        if not (text and self.take(text)):
            return b""
        self.texts.append(text)
        self._values = values
        written = self._rewriter.next_event(values) if self._rewriter else raw
        self._last = raw, written
        return written

    def resume(self, sample: TemplateSample) -> bool:
        """Go on from an event that the machine has read, if it did what this template would have."""
        values = self._upstream.match(sample.raw)
        if values is None or sample.field.take != self.take or not self._repeats_text(values):
            return False
        if not (self._rewriter.resume(values, sample.written) if self._rewriter else sample.written == sample.raw):
            return False
        # A number that the machine has now let stand still, or fall, need not rise.
        self._rising = [slot for slot in self._rising if not self._values or values[slot] > self._values[slot]]
        self._values = values
        return True

    def take_run(self, number: int) -> tuple[Event, TemplateSample]:
        """One event that stands for all that were forwarded, and the last of them as a sample."""
        (raw, written), texts, self.texts = self._last, self.texts, []
        data, whole = parse(raw), "".join(texts)
        for (*steps, key), kind in self.kinds.items():
            holder = reduce(getitem, steps, data)
            if kind is SlotKind.TEXT:
                holder[key] = whole
            elif kind in (SlotKind.RISING, SlotKind.STEPPING):
                holder[key] -= len(texts) - 1  # A run has the number of its first event.
        run = Event(number, data, raw, self._sample.name, self._sample.event.flaw, count=len(texts))
        return run, replace(self._sample, raw=raw, written=written)

    def _slots(self, kind: SlotKind) -> list[int]:
        return [slot for slot, path in enumerate(self._upstream.paths) if self.kinds[path] is kind]

    def _follows(self, values: list[Any]) -> bool:
        earlier = self._values
        for slot in self._rising:
            if values[slot] <= earlier[slot]:
                return False
        for slot in self._stepping:
            if values[slot] != earlier[slot] + 1:
                return False
        for slot, replacement in self._replacements.items():
            if values[slot] in (replacement, ""):
                return False
        return not self._repeats or self._repeats_text(values)

    def _repeats_text(self, values: list[Any]) -> bool:
        return all(values[slot] == values[self._text] for slot in self._repeats)

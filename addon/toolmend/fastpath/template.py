"""The shape that like events share, and what the client gets for each of them."""

from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import reduce
from operator import getitem
from typing import Any

from ..core import Event
from ..core.intake import TextField
from .layout import EventLayout, Path, parse


class SlotKind(Enum):
    """What may differ between like events."""

    TEXT = auto()  # The text, or a repeat of it.
    COPIED = auto()  # A value that the client gets as it came.
    RISING = auto()  # Such a value that is a number, and has only been seen to rise.
    STEPPING = auto()  # A number that rises by one, in whose place the client gets another that does.
    DROPPED = auto()  # A number that the client does not get.


@dataclass(frozen=True, slots=True)
class TemplateSample:
    """What the machine made of one event."""

    raw: bytes
    name: bytes | None  # Of its frame.
    written: bytes
    event: Event
    field: TextField


class EventTemplate:
    """`client` is None if events pass as they came. Its slot at `counter`, if any, is numbered by the writer."""

    def __init__(
        self,
        sample: TemplateSample,
        kinds: dict[Path, SlotKind],
        upstream: EventLayout,
        client: EventLayout | None,
        counter: Path | None,
    ) -> None:
        self.kinds, self.take = kinds, sample.field.take
        self.texts: list[str] = []  # Of the events that were forwarded, and that the machine has not seen.
        self._sample, self._upstream, self._client = sample, upstream, client
        self._text, *self._repeats = self._slots(SlotKind.TEXT)
        self._rising, self._stepping = self._slots(SlotKind.RISING), self._slots(SlotKind.STEPPING)
        self._has_conditions = bool(self._repeats or self._rising or self._stepping)
        # For each of the client's slots, the upstream's that fills it. The counter stands after them all.
        self._sources = (
            [-1 if path == counter else upstream.paths.index(path) for path in client.paths] if client else []
        )
        self._count = 0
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
        written = raw
        if self._client:
            self._count += 1
            written = self._fill(self._client, values)
        self._last = raw, written
        return written

    def resume(self, sample: TemplateSample) -> bool:
        """Go on from an event that the machine has read, if it did what this template would have."""
        values = self._upstream.match(sample.raw)
        if values is None or sample.field.take != self.take or not self._repeats_text(values):
            return False
        written = sample.raw
        if self._client:
            if (sent := self._client.match(sample.written)) is None:
                return False
            self._count = sent[self._sources.index(-1)] if -1 in self._sources else 0
            written = self._fill(self._client, values)
        if written != sample.written:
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
        return not self._repeats or self._repeats_text(values)

    def _repeats_text(self, values: list[Any]) -> bool:
        return all(values[slot] == values[self._text] for slot in self._repeats)

    def _fill(self, client: EventLayout, values: list[Any]) -> bytes:
        with_counter = [*values, self._count]
        return client.fill([with_counter[source] for source in self._sources])

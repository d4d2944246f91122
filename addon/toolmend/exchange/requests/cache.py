"""A cache that is bounded in size and in age."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass

from ...limits import MEMORY_SECONDS

_OVERHEAD = 600  # Bytes that an entry and its key take, besides the value.


@dataclass(slots=True)
class _Slot[Value]:
    value: Value
    size: int
    used: float


class BoundedCache[Value]:
    """The entry that has gone unused for longest is forgotten first."""

    def __init__(self, capacity: int, clock: Callable[[], float]) -> None:
        self.size = 0
        self._capacity, self._clock = capacity, clock
        self._slots: OrderedDict[Hashable, _Slot[Value]] = OrderedDict()

    def get(self, key: Hashable) -> Value | None:
        if (slot := self._slots.get(key)) is None:
            return None
        slot.used = self._clock()
        self._slots.move_to_end(key)
        return slot.value

    def put(self, key: Hashable, value: Value, size: int = 0) -> None:
        if replaced := self._slots.pop(key, None):
            self.size -= replaced.size
        if (size := size + _OVERHEAD) <= self._capacity:
            self._slots[key] = _Slot(value, size, self._clock())
            self.size += size
            self.trim()

    def trim(self) -> None:
        oldest_allowed = self._clock() - MEMORY_SECONDS
        while self._slots and (self.size > self._capacity or next(iter(self._slots.values())).used < oldest_allowed):
            self.size -= self._slots.popitem(last=False)[1].size

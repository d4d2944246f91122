"""Makes the client's event from the values in the upstream's, where the machine rewrites such events."""

from collections.abc import Mapping
from typing import Any

from .layout import EventLayout, Path

_COUNTER = -1  # Its value is put after the upstream's.


class Rewriter:
    def __init__(self, written: bytes, sources: Mapping[Path, Path | None], upstream: EventLayout) -> None:
        """`sources` has the upstream's path for each slot in `written`, and None for one that the writer numbers."""
        self._layout = EventLayout(written, list(sources))
        paths = (sources[path] for path in self._layout.paths)
        self._sources = [_COUNTER if path is None else upstream.paths.index(path) for path in paths]
        self._count = 0

    def next_event(self, values: list[Any]) -> bytes:
        self._count += 1
        return self._fill(values)

    def resume(self, values: list[Any], written: bytes) -> bool:
        """Count on from an event that the machine has written, if it is what these values give."""
        if (sent := self._layout.match(written)) is None:
            return False
        if _COUNTER in self._sources:
            self._count = sent[self._sources.index(_COUNTER)]
        return self._fill(values) == written

    def _fill(self, values: list[Any]) -> bytes:
        with_counter = [*values, self._count]
        return self._layout.fill([with_counter[source] for source in self._sources])

"""An event's text, cut into the parts that stay and the JSON values between them that may change."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any

from .. import jsontext, limits

type Path = tuple[str | int, ...]

_LARGEST = 1 << 14  # Bytes. A longer event is rare, and has to be checked against the limits.
_GAP = re.compile(r"[\s,:]*")
_scan = json.JSONDecoder().scan_once  # type: ignore[attr-defined]


class EventLayout:
    def __init__(self, raw: bytes, paths: Sequence[Path]) -> None:
        """Raises ValueError or LookupError if `raw` is not one line of JSON that has these paths."""
        source = raw.decode()
        root = source.index("{")
        spans = sorted((*_span(source, root, path), path) for path in paths)
        ends = [0, *(end for _, end, _ in spans)]
        self.paths = [path for _, _, path in spans]  # In the order in which they stand.
        self._literals = [source[end:start] for end, (start, _, _) in zip(ends, spans, strict=False)]
        types = [type(_scan(source, start)[0]) for start, _, _ in spans]
        self._slots = [(literal, len(literal), kind) for literal, kind in zip(self._literals, types, strict=True)]
        # Some servers hide the length of a token with spaces before the last brace.
        closing = _scan(source, root)[1] - 1
        self._tail, self._ending = source[ends[-1] : closing].rstrip(" "), source[closing:]
        self._rest = source[ends[-1] :]
        self._line_ends = raw.count(b"\n") + raw.count(b"\r") if dict in types or list in types else None

    def match(self, raw: bytes) -> list[Any] | None:
        """The values of an event that has this layout."""
        if len(raw) > _LARGEST or (self._line_ends and not self._has_plain_containers(raw)):
            return None
        values, at = [], 0
        try:
            source = raw.decode()
            for literal, length, kind in self._slots:
                if not source.startswith(literal, at):
                    return None
                value, at = _scan(source, at + length)
                if type(value) is not kind:
                    return None
                values.append(value)
        except (ValueError, StopIteration):
            return None
        rest = source[at:]
        return values if rest == self._rest or self._is_padded_otherwise(rest) else None

    def fill(self, values: Sequence[Any]) -> bytes:
        """The event that has these values."""
        pieces: list[str] = []
        for literal, value in zip(self._literals, values, strict=True):
            pieces += (literal, str(value) if type(value) is int else jsontext.dumps(value))
        return "".join([*pieces, self._tail, self._ending]).encode("utf-8", "backslashreplace")

    def _is_padded_otherwise(self, rest: str) -> bool:
        return rest.startswith(self._tail) and rest[len(self._tail) :].lstrip(" ") == self._ending

    def _has_plain_containers(self, raw: bytes) -> bool:
        """An object or a list could hide the end of a frame, or nest past the limit."""
        is_shallow = len(raw) < 2 * limits.JSON_DEPTH or raw.count(b"[") + raw.count(b"{") <= limits.JSON_DEPTH
        return is_shallow and raw.count(b"\n") + raw.count(b"\r") == self._line_ends


def parse(raw: bytes) -> Any:
    """The JSON in an event. Raises ValueError."""
    source = raw.decode()
    return json.JSONDecoder().raw_decode(source, source.index("{"))[0]


def _span(source: str, start: int, path: Path) -> tuple[int, int]:
    for step in path:
        start = dict(_children(source, start))[step]
    return start, _scan(source, start)[1]


def _children(source: str, start: int) -> Iterator[tuple[str | int, int]]:
    """The key or position of each value in the object or list at `start`, and where it starts."""
    at = jsontext.skip(_GAP, source, start + 1)
    for position in count():
        if source[at] in "}]":
            return
        key = position
        if source[start] == "{":
            key, end = _scan(source, at)
            at = jsontext.skip(_GAP, source, end)
        yield key, at
        at = jsontext.skip(_GAP, source, _scan(source, at)[1])

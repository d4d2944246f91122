"""JSON objects, one a line."""

import re

from ..rules import Rule
from .frames import BOM, Frame, Framing

_START = re.compile(rb"[\s\xef\xbb\xbf]*+(?:\{[ \t]*+(?P<next>.)|[^{])", re.DOTALL)


class LineReader:
    def __init__(self) -> None:
        self._unended = bytearray()

    @property
    def pending(self) -> int:
        return len(self._unended)

    def feed(self, data: bytes) -> list[Frame]:
        *lines, rest = data.split(b"\n")
        if lines and self._unended:
            lines[0] = bytes(self._unended) + lines[0]
            self._unended.clear()
        self._unended += rest
        return [_frame(line + b"\n") for line in lines]

    def close(self) -> list[Frame]:
        rest, self._unended = bytes(self._unended), bytearray()
        return [_frame(rest)] if rest else []


def _frame(raw: bytes) -> Frame:
    """A blank line is no comment here: Ollama's Python client throws on one."""
    data = raw.removeprefix(BOM).strip()
    if not data or raw.startswith(BOM):
        return Frame(raw, None, data, Rule.SSE_FRAMING)
    return Frame(raw, None, data, None if raw.endswith(b"\n") else Rule.SSE_SPELLING)


def _is_document(start: bytes | bytearray) -> bool | None:
    """Only a document is laid out over several lines. One on a single line reads as a stream just as well."""
    match = _START.match(start)
    return match["next"] in (b"\n", b"\r") if match else None


NDJSON = Framing("application/x-ndjson", LineReader, lambda data, name: data + b"\n", _is_document, b"\n{")

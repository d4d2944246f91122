"""Server-sent events: bytes to frames, each keeping its original bytes.

The reader is lenient. What the standard does not allow, or what real parsers trip on, is read as it
was meant, and the frame names that flaw. The frames do not depend on how the bytes were split.
"""

import json
import re

from ..rules import Rule
from .frames import BOM, Frame, Framing

DONE = b"[DONE]"
DONE_EVENT = b"data: [DONE]\n\n"
COMMENT = b": keep-alive\n\n"

_FIRST_BYTE = re.compile(rb"[\s\xef\xbb\xbf]*+(.)", re.DOTALL)
_PLAIN_FRAME = re.compile(rb"(?:event: (\S+)\n)?data: ([^\n]+)\n\n")
_LF = re.compile(rb"\n")  # Much quicker to search for.
_LINE_END = re.compile(rb"\r\n|\n|\r(?!\Z)")  # A final CR may be half of a CRLF.


def encode(data: bytes, name: bytes | None = None) -> bytes:
    return b"event: %b\ndata: %b\n\n" % (name, data) if name else b"data: %b\n\n" % data


def is_document(start: bytes | bytearray) -> bool | None:
    """Whether a body that starts so is one JSON document. None if nothing but white space has come."""
    first = _FIRST_BYTE.match(start)
    return first[1] == b"{" if first else None


class SseReader:
    def __init__(self) -> None:
        self._unended = bytearray()  # The line that is arriving.
        self._draft: _Draft | None = None
        self._has_ids = False

    @property
    def pending(self) -> int:
        return len(self._unended) + (len(self._draft.raw) if self._draft else 0)

    def feed(self, data: bytes) -> list[Frame]:
        frames: list[Frame] = []
        at, plain = 0, b"\r" not in data
        line_end = _LF if plain else _LINE_END
        if data and self._unended.endswith(b"\r"):
            at = int(data.startswith(b"\n"))
            self._end_line(data[:at], frames)
        while at < len(data):
            if plain and not (self._unended or self._draft) and (frame := _PLAIN_FRAME.match(data, at)):
                frames.append(Frame(frame[0], frame[1], frame[2]))
                at = frame.end()
            elif end := line_end.search(data, at):
                self._end_line(data[at : end.end()], frames)
                at = end.end()
            else:
                self._unended += data[at:]
                break
        return frames

    def peek(self) -> list[Frame]:
        """What `close` would return now."""
        return split(bytes((self._draft.raw if self._draft else b"") + self._unended))

    def close(self) -> list[Frame]:
        frames: list[Frame] = []
        if self._unended:
            self._end_line(b"", frames)
        if self._draft:
            frames.append(self._draft.frame(ended=False))
        self._draft = None
        return frames

    def _end_line(self, rest: bytes, frames: list[Frame]) -> None:
        raw = bytes(self._unended) + rest
        self._unended.clear()
        line = raw.rstrip(b"\r\n")
        self._has_ids |= line.startswith(b"id:")
        if not line and self._draft:
            self._draft.raw += raw
            frames.append(self._checked(self._draft.frame(ended=True)))
            self._draft = None
        elif not line:
            frames.append(self._checked(Frame(raw, None, None)))
        else:
            if self._draft and self._draft.is_ended_by(line):
                frames.append(self._draft.frame(ended=False))
                self._draft = None
            self._draft = self._draft or _Draft()
            self._draft.add(raw, line)

    def _checked(self, frame: Frame) -> Frame:
        """Once an `id:` has come, openai-python takes a comment or a spare blank line for an event, and crashes."""
        return Frame(frame.raw, None, b"", Rule.SSE_SPELLING) if self._has_ids and frame.data is None else frame


class _Draft:
    """The lines of a frame so far."""

    def __init__(self) -> None:
        self.raw = bytearray()
        self._name: bytes | None = None
        self._data: list[bytes] = []
        self._strays: list[bytes] = []  # Lines that are no field: bare JSON, or a damaged `data:`.
        self._has_fields = self._illegal = self._unusual = False

    def is_ended_by(self, line: bytes) -> bool:
        """Whether `line` begins the next event although no blank line came. Multi-line data is legal."""
        payload = self._data or self._strays
        if not (line.startswith((b"data:", b"{")) or (line.startswith(b"event:") and self._name)):
            return False
        return len(payload) == 1 and _is_whole(payload[0]) and bool(self._data or payload[0].startswith(b"{"))

    def add(self, raw: bytes, line: bytes) -> None:
        self.raw += raw
        bare = line.removeprefix(BOM).lstrip()
        field, _, value = bare.partition(b":")
        if field == b"data":
            self._data.append(value.removeprefix(b" "))
            self._illegal |= bare != line.removeprefix(BOM)
            self._unusual |= bare != line or value[:1] not in (b" ", b"")
        elif field == b"error" and not self._data:  # Some servers give an error a field of its own.
            self._name, self._illegal = field, True
            self._data.append(value.strip())
        elif field == b"event":
            self._name = value.strip()
        elif field not in (b"", b"id", b"retry"):
            self._strays.append(bare)
        self._has_fields |= bool(field)

    def frame(self, *, ended: bool) -> Frame:
        if ended and not self._has_fields:
            return Frame(bytes(self.raw), None, None)
        # An unknown field is legal beside data. One that holds JSON is a damaged event, and must not be skipped.
        data = b"\n".join(self._data + [line for line in self._strays if b"{" in line or not self._data])
        return Frame(bytes(self.raw), self._name, data, self._flaw(ended=ended))

    def _flaw(self, *, ended: bool) -> Rule | None:
        if self._illegal or not ended or (self._strays and not self._data):
            return Rule.SSE_FRAMING
        return Rule.SSE_SPELLING if self._unusual or not self._data else None


def _is_whole(data: bytes) -> bool:
    data = data.strip()
    if not data.startswith(b"{"):
        return data[:1] != b"[" or data == DONE
    try:
        json.loads(data.decode(errors="replace"), strict=False)
    except (ValueError, RecursionError):
        return False
    return True


SSE = Framing("text/event-stream", SseReader, encode, is_document, b"data:")
split = SSE.split

"""A reply's body is a stream of events or one JSON document, whatever its content type says."""

import re
from collections.abc import Iterable, Iterator

from .. import jsontext
from ..jsontext import Json
from ..limits import LimitError
from . import sse

_FIRST_BYTE = re.compile(rb"[\s\xef\xbb\xbf]*+(.)", re.DOTALL)


def is_document(start: bytes | bytearray) -> bool | None:
    """Whether a body that starts so is one document. None if nothing but white space has come."""
    first = _FIRST_BYTE.match(start)
    return first[1] == b"{" if first else None


def read_object(data: bytes | bytearray) -> Json | None:
    """The object in an event's data or in a document, read leniently. Raises LimitError."""
    return jsontext.object_in(data.removeprefix(sse.BOM).decode(errors="replace"), jsontext.LENIENT)


def readable_object(data: bytes | bytearray) -> Json | None:
    """The same, for those who only look: what is past a limit counts as unreadable."""
    try:
        return read_object(data)
    except LimitError:
        return None


def events_in(frames: Iterable[sse.Frame]) -> Iterator[Json]:
    """The events that can be read."""
    for frame in frames:
        try:
            if frame.data and (event := read_object(frame.data)):
                yield {"type": frame.name.decode(errors="replace")} | event if frame.name else event
        except LimitError:
            return


def to_frame(event: Json) -> sse.Frame:
    kind = jsontext.as_text(event.get("type"))
    name = kind.encode() if kind.isprintable() and kind and "choices" not in event else None
    data = jsontext.to_bytes(event)
    return sse.Frame(sse.encode(data, name), name, data)

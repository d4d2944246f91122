"""A reply's body is a stream of events or one JSON document, whatever its content type says."""

from collections.abc import Iterable, Iterator

from .. import jsontext, limits
from ..jsontext import Json
from ..limits import LimitError
from . import sse
from .frames import BOM, Frame, Framing

_LOOK_BACK = 64  # Bytes of white space through which the start of a body is followed from one read to the next.

is_document = sse.is_document


class BodyReader:
    """Cuts a body into frames, once its start has shown that it is a stream. Until then, it keeps the bytes."""

    def __init__(self, framing: Framing, *, expects_stream: bool) -> None:
        self.kept: bytearray | None = bytearray()
        self.is_document: bool | None = None
        self.frames = framing.reader()
        self._framing, self._expects_stream = framing, expects_stream

    @property
    def is_between_frames(self) -> bool:
        return self.kept is None and not self.frames.pending

    def feed(self, data: bytes) -> list[Frame]:
        if self.kept is None:
            return self.frames.feed(data)
        self.kept += data
        if self.is_document is None:
            self.is_document = self._framing.is_document(self.kept[-len(data) - _LOOK_BACK :])
        latest = self.kept[-len(data) - len(self._framing.stream_mark) :]
        if self.is_document is False and (self._expects_stream or self._framing.stream_mark in latest):
            return self.as_stream()
        return []

    def as_stream(self) -> list[Frame]:
        """Read what was kept as frames after all."""
        kept, self.kept, self.is_document = bytes(self.kept or b""), None, False
        return self.frames.feed(kept)

    def check_size(self) -> None:
        """Raise LimitError if the frame or the document that is arriving is already too large."""
        limits.check_event_size(self.frames.pending)
        if self.kept and len(self.kept) > limits.EVENT_BYTES:
            raise LimitError("a non-streaming reply", limits.EVENT_BYTES)


def read_object(data: bytes | bytearray) -> Json | None:
    """The object in an event's data or in a document, read leniently. Raises LimitError."""
    return jsontext.object_in(data.removeprefix(BOM).decode(errors="replace"), jsontext.LENIENT)


def readable_object(data: bytes | bytearray) -> Json | None:
    """The same, for those who only look: what is past a limit counts as unreadable."""
    try:
        return read_object(data)
    except LimitError:
        return None


def events_in(frames: Iterable[Frame]) -> Iterator[Json]:
    """The events that can be read."""
    for frame in frames:
        try:
            if frame.data and (event := read_object(frame.data)):
                yield {"type": frame.name.decode(errors="replace")} | event if frame.name else event
        except LimitError:
            return


def to_frame(event: Json, framing: Framing = sse.SSE) -> Frame:
    kind = jsontext.as_text(event.get("type"))
    name = kind.encode() if kind.isprintable() and kind and "choices" not in event else None
    data = jsontext.to_bytes(event)
    return Frame(framing.encode(data, name), name, data)

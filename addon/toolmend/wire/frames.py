"""Frames, and what a way of framing them has to provide."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol as Interface

from ..rules import Rule

BOM = b"\xef\xbb\xbf"


@dataclass(slots=True)
class Frame:
    raw: bytes
    name: bytes | None
    data: bytes | None  # None for comments and blank lines.
    flaw: Rule | None = None


class FrameReader(Interface):
    """Cuts a body into frames, which do not depend on how its bytes were split."""

    @property
    def pending(self) -> int:
        """The size of the frame that is arriving."""

    def feed(self, data: bytes) -> list[Frame]: ...

    def close(self) -> list[Frame]: ...


@dataclass(frozen=True)
class Framing:
    content_type: str
    reader: Callable[[], FrameReader]
    encode: Callable[[bytes, bytes | None], bytes]  # The frame for some data and a name.
    is_document: Callable[[bytes | bytearray], bool | None]  # Whether a body that starts so is no stream, if it shows.
    stream_mark: bytes  # A body without these bytes holds no event.

    def split(self, body: bytes) -> list[Frame]:
        reader = self.reader()
        return reader.feed(body) + reader.close()

"""The client's side of an exchange: the one head that it gets, and the body after it."""

from collections.abc import Iterator
from dataclasses import replace

from .recording import Recording
from .steps import Answer, End, Head, Open, Step

JSON = "application/json"


class Delivery:
    """The head is kept back until there is a stream to send, since until then any status is still possible."""

    def __init__(self, content_type: str, recording: Recording) -> None:
        self.recording = recording
        self.is_open = False
        self._content_type = content_type

    @property
    def has_bytes(self) -> bool:
        return self.recording.size > 0

    def fits(self, head: Head) -> bool:
        """Whether the content type is the one that the client asked for."""
        return ("json" if self._content_type == JSON else self._content_type) in head.content_type.lower()

    def relabelled(self, head: Head, status: int = 200) -> Head:
        """The head for a body that is decompressed, and in the mode that was asked for."""
        content_type = head.content_type if self.fits(head) else self._content_type
        return replace(head, status=status, content_type=content_type, encoding="")

    def open(self, head: Head) -> Iterator[Step]:
        if not self.is_open:
            self.is_open = True
            yield Open(self.relabelled(head), rewritten=True)

    def send(self, head: Head, out: bytes) -> Iterator[Step]:
        if out:
            yield from self.open(head)
            self.recording.add(out)
            yield out

    def finish(self, head: Head, out: bytes) -> Iterator[Step]:
        if self.is_open:
            yield from self.send(head, out)
            yield End()
        else:
            self.recording.add(out)
            yield Answer(head, out)

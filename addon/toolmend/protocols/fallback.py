"""What takes over from a codec that has raised: no text is lost, and no unchecked call gets through."""

from .. import jsontext
from ..core import Event, Failure
from ..rules import Rule
from ..wire import sse
from ..wire.body import to_frame
from . import Protocol
from .codec import Codec

_FAILURE = Failure(Rule.PROXY_ERROR, "toolmend hit a bug of its own, and withheld any tool call.")


class Fallback:
    """Forwards events unread. It uses only the codec's plain state, since its methods may be what broke."""

    def __init__(self, codec: Codec, protocol: Protocol) -> None:
        self._codec, self._protocol = codec, protocol

    def take_over(self, frame: sse.Frame | None) -> None:
        """Send what the codec held, and the frame that it was reading."""
        codec, now = self._codec, self._codec.ledger.now
        if frame and codec.ledger.origins.bounds[-1:] == [now + 1]:
            frame = None  # It has been written already.
        held = [event for event in codec.outbox.queue if not (frame and event.number == now)]
        unsent = [
            *codec.outbox.written,
            *(raw for event in held for raw in _raws(event)),
            *([frame.raw] if frame else ()),
        ]
        codec.outbox.queue.clear()
        codec.outbox.written.clear()
        if codec.ended and not unsent:
            return
        failing = bool(codec.failure) or codec.has_calls or any(map(self._may_hold_call, unsent))
        codec.failure = None  # If it was failing, its error ending may not have been written.
        unwanted = (*self._protocol.call_marks, *self._protocol.ending_marks) if failing else ()
        for raw in unsent:
            if not any(mark in raw for mark in unwanted):
                self._write(raw)
        if failing:
            self.fail()

    def read(self, frame: sse.Frame) -> None:
        if self._may_hold_call(frame.raw):
            self.fail()
        elif not self._codec.failure:
            self._write(frame.raw)

    def close(self) -> None:
        """Nothing is held."""

    def fail(self, failure: Failure = _FAILURE) -> None:
        if not self._codec.failure:
            self._codec.failure = failure
            self._write(to_frame(self._protocol.error_document(failure)).raw)

    def _may_hold_call(self, raw: bytes) -> bool:
        return any(mark in raw for mark in self._protocol.call_marks)

    def _write(self, raw: bytes) -> None:
        self._codec.outbox.written.append(raw)
        self._codec.ledger.origins.add(self._codec.ledger.now)


def _raws(event: Event) -> list[bytes]:
    return [event.raw or sse.encode(jsontext.to_bytes(event.data), event.name), *(event.run or ())]

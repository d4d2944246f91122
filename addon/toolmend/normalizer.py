"""The normalizer: one reply's bytes in, the repaired bytes out. It does no I/O."""

import json
import logging
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal

from . import jsontext, limits
from .core import Event, Failure, Ledger
from .findings import EventRanges, Finding
from .protocols import PROTOCOLS
from .protocols.codec import Codec, CodecSettings
from .protocols.fallback import Fallback
from .protocols.model import Request
from .protocols.mould import Mould
from .protocols.moulder import Moulder
from .rules import Grade, Rule
from .wire import body, sse

KEEP_ALIVE_SECONDS = 15

# Turning a document into events is our doing, so the bookkeeping of those events is nobody's fault.
_ABOUT_STREAMS = frozenset(
    {
        *(Rule.DELTA_LAYOUT, Rule.FINISH_CROWDED, Rule.FINISH_EARLY, Rule.DONE_MARKER),
        *(Rule.EVENT_MISSING, Rule.SEQUENCE_NUMBER, Rule.EVENTS_RENUMBERED, Rule.ARGUMENTS_MISPLACED),
    }
)

logger = logging.getLogger(__name__)


def interpreted_rule(name: str | Rule) -> Rule:
    """The rule called `name`, if it is one that can be turned off. Raises ValueError."""
    choices = {str(rule): rule for rule in Rule if rule.value.grade is Grade.INTERPRETED}
    if str(name) not in choices:
        raise ValueError(f"{str(name)!r} is not an interpreted rule. These are: {', '.join(choices)}")
    return choices[str(name)]


class Normalizer:
    """Repairs one reply. Give `feed` the body in any pieces, then call `close`; send on what both return.

    `request` is the body of the request, which names the tools and says whether a stream was asked
    for. Without it, no text becomes a call and no value is retyped. `calls="whole"` holds long calls
    too until the reply has finished. `disable` names interpreted rules to turn off. `strict` strips
    from chat replies all that OpenAI's schema lacks. Neither `feed` nor `close` ever raises.
    """

    def __init__(
        self,
        request: Request | Mapping[str, Any] | bytes | str | None = None,
        *,
        protocol: str = "chat",
        calls: Literal["live", "whole"] = "live",
        disable: Iterable[str | Rule] = (),
        strict: bool = False,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        if protocol not in PROTOCOLS or calls not in ("live", "whole"):
            raise ValueError(f"protocol must be one of {', '.join(PROTOCOLS)}, and calls must be live or whole")
        self._protocol = PROTOCOLS[protocol]
        if not isinstance(request, Request):
            fields = json.loads(request) if isinstance(request, bytes | str) else request
            request = self._protocol.read_request(dict(fields or {}))
        self._wants_stream = request.streamed
        self._ledger = Ledger(frozenset(map(interpreted_rule, disable)))
        settings = CodecSettings(live=calls == "live" and request.streamed is not False, strict=strict)
        self.codec = self._protocol.codec(request, self._ledger, settings)
        self.held: Sequence[Event] = self.codec.outbox.queue  # The events that are waiting, oldest first.
        self._stage: Codec | Fallback = self.codec
        self._moulder = Moulder(self.codec)
        self._reader = sse.Reader()
        self._clock = clock
        self._unread: bytearray | None = bytearray()  # The body, until it is known to be a stream.
        self._is_document: bool | None = None
        self.size = 0  # Bytes fed so far.
        self._silent_since: float | None = None
        self._shortcut: Mould | None = None  # The mould, while a read can go straight to it: between events.
        self._closed = False

    @property
    def findings(self) -> list[Finding]:
        """Each rule that applied so far, with the events that it concerns."""
        self._settle()
        return self._ledger.findings

    @property
    def origins(self) -> EventRanges:
        """For each event that was sent, the number of the upstream event that caused it."""
        self._settle()
        return self._ledger.origins

    @property
    def error(self) -> str | None:
        """The message of the error ending, if the reply got one. A plain reply then deserves status 502."""
        return self.codec.failure.message if self.codec.failure else None

    @property
    def ended(self) -> bool:
        """Whether the client has been given the reply's ending."""
        return self.codec.ended

    @property
    def events_read(self) -> int:
        self._settle()
        return self._ledger.now

    @property
    def could_end(self) -> bool:
        """Whether the upstream has said all it must, for transports whose end of body is not certain."""
        if self._unread is not None:
            return bool(self._is_document and body.readable_object(self._unread))
        waiting = [frame.data.strip() for frame in self._reader.peek() if frame.data is not None]
        if not waiting:
            return self.codec.finished
        whole = waiting[-1] == sse.DONE or bool(body.readable_object(waiting[-1]))
        return whole and (self.codec.finished or any(mark in waiting[-1] for mark in self._protocol.ending_marks))

    def feed(self, data: bytes) -> bytes:
        self.size += len(data)
        try:
            if self._shortcut:
                if self.size <= limits.REPLY_BYTES and (out := self._shortcut.cast(data)):
                    self._silent_since = None
                    return out
                self._settle()
        except Exception as error:
            self._fall_back(error, None)
        return b"" if self.codec.failure else self._read_bytes(data)

    def close(self) -> bytes:
        """The body has ended cleanly. After a broken connection, do not call this: break the client's too."""
        if self._closed:
            return b""
        self._closed, self._shortcut = True, None
        whole = bytes(self._unread or b"")
        try:
            if whole and not self.codec.failure and not self._read_document(whole):
                self._ledger.note(Rule.NO_COMPLETION)
                return whole
            self._read(self._reader.close())
            self._read([None])
            return self._take_all(whole)
        except Exception as error:
            self._abandon(error)
            return self._take_all(whole)

    def fail(self, rule: Rule, message: str) -> None:
        """Give the reply the error ending, for a fault found outside its bytes. `close` returns it."""
        try:
            self._settle()
            self._shortcut = self._moulder.ready = None
            self._stage.fail(Failure(rule, message))
        except Exception as error:
            self._fall_back(error, None).fail()

    def _read_bytes(self, data: bytes) -> bytes:
        written, self._shortcut = self.codec.outbox.written, None
        try:
            if self._unread is not None:
                data = self._sniff(self._unread, data)
            self._read(self._reader.feed(data))
            if not written or self.size > limits.EVENT_BYTES:
                self._check_size()
                self._keep_alive()
            if self._moulder.ready and self._reader.between_frames and self._wants_stream is not False:
                self._shortcut = self._moulder.ready
        except Exception as error:
            self._abandon(error)
        if self._wants_stream is False:
            return b""
        if written:
            self._silent_since = None
        out = b"".join(written)
        written.clear()
        return out

    def _sniff(self, unread: bytearray, data: bytes) -> bytes:
        """Keep the start of the body back until it shows what it is. Returns the bytes that are events."""
        unread += data
        if self._is_document is None:
            self._is_document = body.is_document(data)
        if self._is_document is not False or (self._wants_stream is False and b"data:" not in unread[-len(data) - 4 :]):
            return b""
        self._unread = None
        return bytes(unread)

    def _read(self, frames: Iterable[sse.Frame | None]) -> None:
        """Read frames. None stands for the end of the body."""
        for frame in frames:
            try:
                if mould := self._moulder.ready:
                    if frame and (out := mould.cast(frame.raw)):
                        self.codec.outbox.written.append(out)
                        continue
                    self._settle()
                if frame is None:
                    self._stage.close()
                    return
                (self._moulder if self._stage is self.codec else self._stage).read(frame)
            except limits.LimitError as error:
                self._abandon(error)
            except Exception as error:
                self._fall_back(error, frame)
            self._ledger.now += not self.codec.from_document

    def _settle(self) -> None:
        """Events that were cast in a mould are counted only when something else needs the count."""
        if self._moulder.ready:
            self._moulder.ready.settle()

    def _read_document(self, whole: bytes) -> bool:
        """Read a plain reply as the events that would have streamed it. Returns False if it is no completion."""
        if (document := body.read_object(whole)) is None:
            if self._is_document is False:  # Other text answers a plain request.
                return False
            self._is_document = False
            self._read(self._reader.feed(whole))
            return True
        if (events := self._protocol.explode(document)) is None:
            return False
        self.codec.from_document, self._ledger.muted = True, _ABOUT_STREAMS
        if "\ufffd".encode() not in whole and "\ufffd" in whole.decode(errors="replace"):
            self.codec.taint()
        self._read([*map(body.to_frame, events), sse.Frame(sse.DONE_EVENT, None, sse.DONE)])
        return True

    def _take_all(self, whole: bytes) -> bytes:
        """What is left to send, in the mode that was asked for."""
        codec = self.codec
        stream = b"".join(codec.outbox.written)
        codec.outbox.written.clear()
        as_stream = not self._is_document if self._wants_stream is None else self._wants_stream
        if as_stream == codec.from_document and not codec.failure:
            self._ledger.now = 0
            self._ledger.note(Rule.WRONG_MODE)
        if as_stream:
            return stream
        self._ledger.origins.bounds[:] = 0, 1
        if not codec.failure and any(finding.rule is Rule.TRUNCATED_REPLY for finding in self._ledger.findings):
            codec.failure = Failure(Rule.TRUNCATED_REPLY, "The upstream's reply ended with no finish.")
        if codec.failure:
            return jsontext.to_bytes(self._protocol.error_document(codec.failure))
        if codec.from_document and (not self._ledger.has_changes or self._stage is not codec):
            return whole
        return jsontext.to_bytes(self._protocol.assemble(body.events_in(sse.split(stream))))

    def _check_size(self) -> None:
        self._reader.check_size()
        if self.size > limits.REPLY_BYTES:
            raise limits.LimitError("one reply", limits.REPLY_BYTES)
        if self._unread is not None and self.size > limits.EVENT_BYTES:
            raise limits.LimitError("a plain reply", limits.EVENT_BYTES)

    def _keep_alive(self) -> None:
        """Keep a client that is being sent nothing from giving up."""
        if self.codec.outbox.written or not self._wants_stream or self._stage is not self.codec:
            return
        now = self._clock()
        if self._silent_since is None:
            self._silent_since = now
        elif now - self._silent_since >= KEEP_ALIVE_SECONDS:
            self._settle()
            self.codec.keep_alive()

    def _abandon(self, error: Exception) -> None:
        """End the reply: it is past a limit, or its bytes can no longer be followed."""
        if isinstance(error, limits.LimitError):
            self.fail(Rule.LIMIT_EXCEEDED, error.refusal)
        else:
            self._fall_back(error, None).fail()

    def _fall_back(self, error: Exception, frame: sse.Frame | None) -> Fallback:
        logger.error("toolmend has a bug; please report it", exc_info=error)
        with suppress(Exception):  # It may be what broke.
            self._settle()
        self._shortcut = self._moulder.ready = None
        self._ledger.note(Rule.PROXY_ERROR, repr(error))
        self._stage = fallback = Fallback(self.codec, self._protocol)
        fallback.take_over(frame)
        return fallback

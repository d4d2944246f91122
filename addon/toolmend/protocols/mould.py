"""Skips the parsing of an event that differs from those before it only in its text.

Nearly every event of a stream is such a one. No repair is decided here: a mould is taken from what
the codec made of one event, is trusted once the codec has made the same of another, and is used
only for text that the core says can pass at once. Everything else goes to the codec.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from json.decoder import scanstring  # type: ignore[attr-defined]

from .. import jsontext, sse
from ..findings import Numbers
from .codec import Codec, Flow

_SEQUENCE = re.compile(rb'"sequence_number": ?(\d+)')
_FIRST_WAIT, _LONGEST_WAIT = 4, 256  # Events between tries, so that streams with no mould pay little.
_BRIEF_HOLD = 8


@dataclass(slots=True)
class _Shape:
    """The bytes before and after an event's text, whose quotes they include."""

    head: bytes
    tail: bytes
    number: int | None = None  # The sequence number in them, if there is one,
    in_head: bool = False  # which of the two holds it,
    pattern: bytes = b""  # and that one as a format.

    @classmethod
    def of(cls, raw: bytes, flow: Flow) -> "_Shape | None":
        text = jsontext.to_bytes(flow.text)
        head, found, tail = raw.partition(text)
        if not found or text in tail or not head.rstrip().endswith(b'"%b":' % flow.key.encode()):
            return None
        shape = cls(head + b'"', b'"' + tail)
        for in_head, side in ((True, shape.head), (False, shape.tail)):
            if number := _SEQUENCE.search(side):
                before, after = (part.replace(b"%", b"%%") for part in (side[: number.start(1)], side[number.end(1) :]))
                shape.number, shape.in_head, shape.pattern = int(number[1]), in_head, before + b"%d" + after
        shape.advance()
        return shape

    def advance(self) -> None:
        if self.number is not None:
            self.number += 1
            if self.in_head:
                self.head = self.pattern % self.number
            else:
                self.tail = self.pattern % self.number


class Mould:
    def __init__(
        self, upstream: _Shape, client: _Shape | None, notes: set[Numbers], take: Callable[[str], bool]
    ) -> None:
        """`client` is None if such events pass unchanged. `notes` are the lists that each is entered in."""
        self.upstream, self.client, self.notes, self.take = upstream, client, notes, take

    def text_in(self, raw: bytes) -> str:
        """The text of an event of this shape. Empty for any other."""
        shape = self.upstream
        if not (raw.startswith(shape.head) and raw.endswith(shape.tail)):
            return ""
        try:
            rest = raw[len(shape.head) : 1 - len(shape.tail)].decode()
            text, end = scanstring(rest, 0)
        except ValueError:
            return ""
        return text if end == len(rest) else ""

    def cast(self, raw: bytes) -> bytes:
        """What the client gets for an event of this shape."""
        upstream, client = self.upstream, self.client
        if client:
            raw = client.head + raw[len(upstream.head) : -len(upstream.tail)] + client.tail
            if client.pattern:
                client.advance()
        if upstream.pattern:
            upstream.advance()
        return raw


class Moulder:
    """Stands in front of a codec."""

    def __init__(self, codec: Codec) -> None:
        self._codec, self._ledger, self._queue = codec, codec.ledger, codec.outbox.queue
        self._trusted: Mould | None = None
        self._on_trial: Mould | None = None
        self._wait = self._until_try = _FIRST_WAIT

    def repeat(self, raw: bytes) -> bytes:
        """What the client gets for `raw`, if that is one whole event that fits the mould. Otherwise nothing."""
        mould = self._trusted
        if mould is None or self._queue or not (text := mould.text_in(raw)) or not mould.take(text):
            return b""
        for numbers in mould.notes:
            numbers.add(self._ledger.now)
        return mould.cast(raw) if mould.client or mould.upstream.pattern else raw

    def read(self, frame: sse.Frame) -> None:
        codec = self._codec
        if not codec.failure and (out := self.repeat(frame.raw)):
            codec.outbox.written.append(out)
            return
        if mould := self._trusted:
            self._read_beside(mould, frame)
            return
        self._until_try -= 1
        if self._until_try > 0 or self._queue:
            codec.read(frame)
        else:
            self._learn(frame)

    def _read_beside(self, mould: Mould, frame: sse.Frame) -> None:
        """Read an event that the mould cannot cast. It stays trusted only if nothing new happens."""
        self._trusted = None
        notes = self._read_noting(frame)
        if text := mould.text_in(frame.raw):
            mould.cast(frame.raw)  # Only to keep its numbers in step.
        if (text or frame.data is None) and len(self._queue) < _BRIEF_HOLD and notes <= mould.notes:
            self._trusted = mould

    def _read_noting(self, frame: sse.Frame) -> set[Numbers]:
        """Returns the lists of findings that the event was entered in."""
        notes: set[Numbers] = set()
        self._ledger.journal = notes
        try:
            self._codec.read(frame)
        finally:
            self._ledger.journal = None
        return notes

    def _learn(self, frame: sse.Frame) -> None:
        written, trial = self._codec.outbox.written, self._on_trial
        self._on_trial, start = None, len(written)
        notes = self._read_noting(frame) | {self._ledger.origins}
        flow = self._codec.flow_of_last() if len(written) == start + 1 and not self._queue else None
        if flow and trial:
            predicted = trial.text_in(frame.raw) == flow.text and trial.cast(frame.raw) == written[-1]
            if predicted and trial.notes == notes:
                self._trusted, self._wait, self._until_try = trial, _FIRST_WAIT, 1
                return
        elif flow and (upstream := _Shape.of(frame.raw, flow)):
            client = None if written[-1] == frame.raw else _Shape.of(written[-1], flow)
            if client or written[-1] == frame.raw:
                self._on_trial = Mould(upstream, client, notes, flow.take)
                return
        self._until_try, self._wait = self._wait, min(2 * self._wait, _LONGEST_WAIT)

"""Skips the parsing of an event that differs from those before it only in its text.

Nearly every event of a stream is such a one. No repair is decided here: a mould is made once the codec
has treated two like events alike, and is used only for text that the core says can pass at once.
Everything else goes to the codec.
"""

from ..findings import EventRanges
from ..wire import sse
from .codec import Codec
from .mould import Mould, Specimen

# Events before a try. Making a mould costs as much as parsing a dozen, which a short reply would not win back.
_FIRST_WAIT, _LONGEST_WAIT = 16, 256
_BRIEF_HOLD = 8  # Events. A mould outlasts a hold this short, as when a `<` turns out to be no marker.


class Moulder:
    """Stands in front of a codec."""

    def __init__(self, codec: Codec) -> None:
        self._codec, self._ledger, self._queue = codec, codec.ledger, codec.outbox.queue
        self._mould: Mould | None = None
        self.ready: Mould | None = None  # That mould, while no event waits that a cast one would overtake.
        self._specimen: Specimen | None = None
        self._wait = self._until_try = _FIRST_WAIT

    def read(self, frame: sse.Frame) -> None:
        """Read an event that was not cast, after those that were have been settled."""
        codec = self._codec
        if self._mould:
            self._read_beside(self._mould, frame)
        elif self._until_try > 0 or self._queue:
            self._until_try -= 1
            codec.read(frame)
        else:
            self._learn(frame)
        self.ready = None if self._queue or codec.ended else self._mould

    def _read_beside(self, mould: Mould, frame: sse.Frame) -> None:
        """Read an event that the mould cannot cast. The mould stays only if nothing new happens."""
        self._mould = None
        journal = self._read_with_journal(frame)
        is_alike = frame.data is None or mould.keep_in_step(frame.raw)
        if is_alike and journal <= mould.journal and len(self._queue) < _BRIEF_HOLD:
            self._mould = mould
        elif mould.casts >= _FIRST_WAIT:
            self._wait = _FIRST_WAIT
        else:  # It did not pay for itself.
            self._back_off()

    def _read_with_journal(self, frame: sse.Frame) -> set[EventRanges]:
        """Returns the lists of findings that the event was entered in."""
        journal: set[EventRanges] = set()
        self._ledger.journal = journal
        try:
            self._codec.read(frame)
        finally:
            self._ledger.journal = None
        return journal

    def _learn(self, frame: sse.Frame) -> None:
        written, earlier = self._codec.outbox.written, self._specimen
        start = len(written)
        journal = self._read_with_journal(frame) | {self._ledger.origins}
        inlet = self._codec.inlet_of_last() if len(written) == start + 1 and not self._queue else None
        self._specimen = specimen = Specimen.of(frame.raw, written[-1], journal, inlet) if inlet else None
        if specimen and not earlier:
            return
        if specimen and earlier and specimen.follows(earlier):
            self._mould = Mould(specimen, self._ledger)
        else:
            self._back_off()
        self._specimen = None

    def _back_off(self) -> None:
        self._until_try, self._wait = self._wait, min(2 * self._wait, _LONGEST_WAIT)

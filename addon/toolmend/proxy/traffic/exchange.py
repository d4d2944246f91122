"""One request and its reply on their way through the proxy: repairs the body, and records both sides."""

import heapq
import time

from ... import limits
from ...findings import Finding
from ...normalizer import Normalizer
from ...protocols import Protocol
from ...protocols.model import Request
from ...report.record import Progress, Record, Timing, Try, status_finding
from ...rules import Rule
from ..options import Settings
from .decoding import Decoder, DecodingError
from .recording import Recording

_TIMED_READS = 32  # Enough to find the first token.
_HOLDS_KEPT = 8
_TAIL_READS = 64


class Exchange:
    def __init__(
        self, protocol: Protocol, request: Request, settings: Settings, *, observe: bool, others_running: int = 0
    ) -> None:
        self.protocol, self.request, self.settings, self.observe = protocol, request, settings, observe
        self.normalizer = Normalizer(
            request, protocol=protocol.name, calls=settings.calls, disable=settings.disabled, strict=settings.strict
        )
        self.request_body = b""
        self.url = ""
        self.status = 0
        self.decoder: Decoder | None = None
        self.end_is_certain = True  # In HTTP/2, an empty frame looks like the end of the body.
        self.behind: list[tuple[Exchange, bool]] = []  # Past a gateway, each with whether it may be another's.
        self.via_gateway = self.streamed = self.closed = False
        self._recording = Recording(others_running)
        self._notes: list[Finding] = []
        self._unwatched_size = 0  # Up to this size, a read that is not held needs neither timing nor packing.
        self._began = time.monotonic()
        self._total: float | None = None
        self._arrivals: list[tuple[int, float]] = []
        self._holds: list[tuple[float, int]] = []
        self._hold: tuple[int, float] | None = None

    def stream(self, data: bytes) -> list[bytes]:
        """mitmproxy's stream callable. It never returns empty bytes, which would end a chunked body."""
        self.streamed = True
        if data and not self.decoder:
            out = self._feed_plain(data)
        elif data:
            out = self.feed(data)
        else:
            out = self.close() if self.end_is_certain or self.normalizer.could_end else b""
        if self.observe:
            out = data
        return [out] if out else []

    def stream_and_end(self, data: bytes) -> list[bytes]:
        """For a body whose end mitmproxy will never report: end the client's as soon as the reply has ended."""
        if self.closed:
            return []
        out = self.stream(data)
        return [*out, *self.stream(b""), b""] if data and self.normalizer.ended else out

    def feed(self, data: bytes) -> bytes:
        if not self.decoder:
            return self._feed_plain(data)
        out = []
        try:
            for plain in self.decoder.decode(data) if self.normalizer.error is None else ():
                out.append(self._feed_plain(plain))
                if self.normalizer.error:
                    break
        except DecodingError as error:
            self.normalizer.fail(Rule.DAMAGED_EVENT, f"The upstream's body {error}.")
        except limits.LimitError as error:
            self.normalizer.fail(Rule.LIMIT_EXCEEDED, error.refusal)
        if self.normalizer.error and self.request.streamed:
            out.append(self.close())
        return b"".join(out)

    def close(self) -> bytes:
        out = self.normalizer.close()
        self.closed = True
        if out:
            self._recording.client.append(out)
        return out

    def close_unheard(self) -> bool:
        """Close when nothing more can be sent. Returns whether the client thereby misses something."""
        self.closed = True
        missed = bool(self.normalizer.close()) and not self.observe
        if missed:
            self.note(Rule.CONNECTION_BROKEN, "The HTTP/2 body ended before the reply did.")
        return missed

    def pass_untouched(self, body: bytes) -> None:
        """Record a reply that is not for repair."""
        self._recording.upstream = self._recording.client = [body]
        self.closed = True

    def note(self, rule: Rule, detail: str = "") -> None:
        """Record what concerns no event of the reply."""
        self._notes.append(Finding(rule, detail))

    def stop_clock(self) -> None:
        self._total = time.monotonic() - self._began
        self._track_hold(None)

    def tail(self) -> bytes:
        """The latest bytes from the upstream, under a line that changes whenever more come."""
        return b": %d bytes so far\n\n%b" % (self.normalizer.size, b"".join(self._recording.upstream[-_TAIL_READS:]))

    def record(self, *, shared: bool = False) -> Record:
        upstream, client = self._recording.sides()
        notes = [status_finding(self.status) if note.rule is Rule.HTTP_ERROR else note for note in self._notes]
        timing = Timing(0.0, self._total, self._arrivals, [(event, seconds) for seconds, event in self._holds])
        ended = Progress.ABANDONED if any(note.rule is Rule.CLIENT_LEFT for note in notes) else Progress.FINISHED
        return Record(
            self.protocol,
            self.request_body,
            upstream if self.observe else client,
            [Try(upstream, [*notes, *self.normalizer.findings], self.status, timing=timing)],
            self.normalizer.origins,
            self.url,
            Progress.ARRIVING if self._total is None else ended,
            observed=self.observe,
            strict=self.settings.strict,
            disabled=self.settings.disabled,
            cropped=self._recording.cropped,
            via_gateway=self.via_gateway,
            behind=[inner.record(shared=is_shared) for inner, is_shared in self.behind],
            shared=shared,
        )

    def _feed_plain(self, data: bytes) -> bytes:
        normalizer, recording = self.normalizer, self._recording
        out = normalizer.feed(data)
        recording.upstream.append(data)
        recording.client.append(out)
        if normalizer.size > self._unwatched_size or normalizer.held:
            self._pack_and_time()
        return out

    def _pack_and_time(self) -> None:
        normalizer, recording = self.normalizer, self._recording
        if normalizer.size > recording.due:
            recording.pack(normalizer.size)
        self._track_hold(normalizer.held[0].number if normalizer.held else None)
        if early := len(self._arrivals) < _TIMED_READS:
            self._arrivals.append((normalizer.events_read, time.monotonic() - self._began))
        self._unwatched_size = 0 if early or self._hold else recording.due

    def _track_hold(self, first_held: int | None) -> None:
        if self._hold and self._hold[0] != first_held:
            event, since = self._hold
            heapq.heappush(self._holds, (time.monotonic() - since, event))
            if len(self._holds) > _HOLDS_KEPT:
                heapq.heappop(self._holds)
            self._hold = None
        if self._hold is None and first_held is not None:
            self._hold = first_held, time.monotonic()

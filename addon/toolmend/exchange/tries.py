"""One try at the upstream: its request, and its reply as that is decompressed, recorded, timed and repaired."""

from .. import jsontext, limits
from ..core import FailureReason
from ..findings import Finding
from ..normalizer import Normalizer
from ..protocols import parser_failure
from ..rules import Rule
from .decoding import Decoder, DecodingError
from .recording import Recording
from .requests import Outgoing, RequestFixer
from .steps import Head
from .stopwatch import Stopwatch


class UpstreamTry:
    def __init__(
        self, sent: Outgoing, note: str, normalizer: Normalizer, recording: Recording, stopwatch: Stopwatch
    ) -> None:
        self.sent, self.note = sent, note
        self.normalizer, self.recording, self.stopwatch = normalizer, recording, stopwatch
        self.head = Head(0)
        self.own_findings: list[Finding] = []  # The fixer and the normalizer have the others.
        self.error_body = bytearray()  # That of an HTTP error, as it came.
        self.broken = ""  # Why the connection broke, if it did.
        self._rest = b""  # The last of the normalizer's output, until it is known that the client is to get it.
        self._decoder: Decoder | None = None
        self._is_decodable = True

    @property
    def findings(self) -> list[Finding]:
        return [*self.sent.findings, *self.own_findings, *self.normalizer.findings]

    @property
    def has_said_all(self) -> bool:
        """Whether what is still to come can change nothing. Some servers leave the body open."""
        normalizer = self.normalizer
        return bool(normalizer.failed_turn or normalizer.error) or self.error_body.endswith(b"\n\n")

    @property
    def refusal(self) -> bytes | None:
        """What the server said, if it did not take the request. That may be an error in place of a reply's text."""
        normalizer, turn = self.normalizer, self.normalizer.failed_turn
        if self.head.status != 200:
            return None if normalizer.called else self.recording.whole()
        if turn:
            is_refusal = turn.reason is FailureReason.UPSTREAM_ERROR and not turn.text_sent and not turn.call_is_live
        else:
            is_refusal = self._opens_with_error
        return jsontext.to_bytes(normalizer.upstream_error) if is_refusal else None

    @property
    def blames_request(self) -> bool:
        """Whether its refusal may be about the body, and not about the key, a rate limit or the connection."""
        return not self.broken and RequestFixer.may_fix(self.head.status)

    @property
    def _opens_with_error(self) -> bool:
        """With no tools on offer this is no failed turn, so the normalizer has not kept its ending back."""
        return self.normalizer.upstream_error is not None and self.normalizer.events_read <= 1

    def read_head(self, head: Head) -> None:
        self.head, self._decoder = head, Decoder.for_header(head.encoding)

    def read(self, data: bytes) -> bytes:
        """Returns what the normalizer has for the client."""
        if self.head.status != 200:
            self._read_other(data)
            return b""
        out = self._read_compressed(self._decoder, data) if self._decoder else self._read_plain(data)
        if self.normalizer.ended and self._opens_with_error:
            self._rest += out
            return b""
        return out

    def close(self) -> None:
        self.stopwatch.stop()
        if self.head.status >= 400:
            self._rest += self.normalizer.read_error(self.head.status, self.recording.whole())
        elif self.head.status == 200:
            self._rest += self.normalizer.close()

    def note_parser_failure(self) -> bool:
        """Make a failed turn of an HTTP error, if it says that the server could not read its model's call."""
        if failure := parser_failure(self.head.status, self.recording.whole()):
            self.normalizer.fail(failure.rule, failure.message)
        return failure is not None

    def take_rest(self) -> bytes:
        rest, self._rest = self._rest, b""
        return rest

    def note_break(self, reason: str) -> None:
        self.stopwatch.stop()
        self.broken = reason
        if self.head.status == 200:
            self.normalizer.broke(reason)
        else:
            self.own_findings.append(Finding(Rule.CONNECTION_BROKEN, reason))

    def _read_plain(self, data: bytes) -> bytes:
        self.recording.add(data)
        out = self.normalizer.feed(data)
        self.stopwatch.after_read(self.normalizer)
        return out

    def _read_compressed(self, decoder: Decoder, data: bytes) -> bytes:
        out = []
        try:
            for plain in decoder.decode(data) if self._is_decodable else ():
                out.append(self._read_plain(plain))
                if self.normalizer.error:
                    self._is_decodable = False
                    break
        except DecodingError as error:
            self._stop_decoding(Rule.DAMAGED_EVENT, f"The upstream's body {error}.")
        except limits.LimitError as error:
            self._stop_decoding(Rule.LIMIT_EXCEEDED, error.refusal)
        return b"".join(out)

    def _stop_decoding(self, rule: Rule, message: str) -> None:
        self._is_decodable = False
        if not self.normalizer.failed_turn:
            self.normalizer.fail(rule, message)

    def _read_other(self, data: bytes) -> None:
        """Under any other status, the body is no completion, and is only recorded."""
        if self.head.status >= 400:
            self.error_body += data
        try:
            for plain in self._decoder.decode(data) if self._decoder else (data,):
                self.recording.add(plain)
                if self.recording.cropped:
                    self._decoder = None
                    break
        except (DecodingError, limits.LimitError):
            self._decoder = None
            self.recording.add(data)

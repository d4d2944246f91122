"""One try at the upstream: its request, and its reply as that is decompressed, recorded, timed and repaired."""

from .. import limits
from ..findings import Finding
from ..normalizer import Normalizer
from ..rules import Rule
from .decoding import Decoder, DecodingError
from .recording import Recording
from .steps import Head
from .stopwatch import Stopwatch


class UpstreamTry:
    def __init__(self, body: bytes, normalizer: Normalizer, recording: Recording, stopwatch: Stopwatch) -> None:
        self.body, self.normalizer, self.recording, self.stopwatch = body, normalizer, recording, stopwatch
        self.head = Head(0)
        self.notes: list[Finding] = []  # On the request and the connection. The normalizer has those on the reply.
        self.error_body = bytearray()  # That of an HTTP error, as it came.
        self.broken = ""  # Why the connection broke, if it did.
        self._decoder: Decoder | None = None
        self._is_decodable = True

    @property
    def findings(self) -> list[Finding]:
        return [*self.notes, *self.normalizer.findings]

    def read_head(self, head: Head) -> None:
        self.head, self._decoder = head, Decoder.for_header(head.encoding)

    def read(self, data: bytes) -> bytes:
        """Returns what the normalizer has for the client."""
        if self.head.status != 200:
            self._read_other(data)
            return b""
        return self._read_compressed(self._decoder, data) if self._decoder else self._read_plain(data)

    def close(self) -> bytes:
        return self.normalizer.close() if self.head.status == 200 else b""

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
                    break
        except DecodingError as error:
            self.normalizer.fail(Rule.DAMAGED_EVENT, f"The upstream's body {error}.")
        except limits.LimitError as error:
            self.normalizer.fail(Rule.LIMIT_EXCEEDED, error.refusal)
        self._is_decodable = self.normalizer.error is None
        return b"".join(out)

    def _read_other(self, data: bytes) -> None:
        """Under any other status, the body is no completion, and is only recorded."""
        if self.head.status >= 400:
            self.error_body += data
        try:
            for plain in self._decoder.decode(data) if self._decoder else (data,):
                self.recording.add(plain)
        except (DecodingError, limits.LimitError):
            self._decoder = None
            self.recording.add(data)

"""The client's side of an exchange: the one head that it gets, the body after it, and how that ends."""

from collections.abc import Iterator
from dataclasses import replace

from .. import jsontext
from ..core import Failure
from ..findings import Finding
from ..normalizer import Normalizer
from ..protocols import Protocol
from ..rules import Rule
from .recording import Recording
from .steps import Answer, Break, End, Head, Open, Step
from .tries import UpstreamTry

_JSON = "application/json"


class Delivery:
    """The head is kept back until there is a stream to send, since until then any status is still possible."""

    def __init__(self, protocol: Protocol, recording: Recording, *, streamed: bool) -> None:
        self.recording = recording  # Of the client's body, unless that passes as it came.
        self.passes_as_it_came = self.is_open = self.is_over = False
        self._protocol, self._streamed = protocol, streamed

    @property
    def has_bytes(self) -> bool:
        return self.recording.size > 0

    def open_as_it_came(self, head: Head) -> Iterator[Step]:
        self.is_open = self.passes_as_it_came = True
        yield Open(head, rewritten=False)

    def open_if_stream(self, head: Head) -> Iterator[Step]:
        if head.status == 200 and self._streamed and self._has_right_type(head):
            yield self._open(head)

    def send(self, head: Head, out: bytes) -> Iterator[Step]:
        if out:
            if not self.is_open:
                yield self._open(head)
            self.recording.add(out)
            yield out

    def end(self, source: UpstreamTry, normalizer: Normalizer, out: bytes, *, final: bool = False) -> Iterator[Step]:
        """End with `out`, the last of the normalizer's output, under the head of the try that it comes from."""
        head, has_failed = source.head, normalizer.error is not None
        if any(finding.rule is Rule.NO_COMPLETION for finding in normalizer.findings):
            yield from self._end(replace(head, encoding=""), out)
            return
        if head.status == 200 and not has_failed and not self._has_right_type(head):
            source.own_findings.append(Finding(Rule.WRONG_MODE, "The content type is not the one that was asked for."))
        head = self._relabelled(head)
        yield from self._end(replace(head, status=502, final=final) if has_failed and not self._streamed else head, out)

    def end_as_it_came(self, source: UpstreamTry) -> Iterator[Step]:
        """An HTTP error has been kept back whole. Anything else has been passing already."""
        self.is_over = self.passes_as_it_came = True
        yield End() if self.is_open else Answer(source.head, bytes(source.error_body))

    def end_with_no_answer(self, reason: str) -> Iterator[Step]:
        if self.is_open:
            yield from self.break_off(reason)
        else:
            failure = Failure(Rule.CONNECTION_BROKEN, f"toolmend got no answer from the upstream: {reason}")
            yield from self._end(Head(502, _JSON), jsontext.to_bytes(self._protocol.error_document(failure)))

    def break_off(self, reason: str) -> Iterator[Step]:
        self.is_over = True
        yield Break(reason)

    def _end(self, head: Head, out: bytes) -> Iterator[Step]:
        self.is_over = True
        if self.is_open:
            yield from self.send(head, out)
            yield End()
        else:
            self.recording.add(out)
            yield Answer(head, out)

    def _open(self, head: Head) -> Open:
        self.is_open = True
        return Open(self._relabelled(head), rewritten=True)

    def _has_right_type(self, head: Head) -> bool:
        return (self._protocol.framing.content_type if self._streamed else "json") in head.content_type.lower()

    def _relabelled(self, head: Head) -> Head:
        """The head for a reply that is decompressed, and in the mode that was asked for."""
        if not self._has_right_type(head):
            head = replace(head, content_type=self._protocol.framing.content_type if self._streamed else _JSON)
        return replace(head, status=200, encoding="")

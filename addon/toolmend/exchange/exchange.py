"""One model request, from the client's body to the end of the client's reply.

The transport says what the upstream does, and carries out the steps that it gets back.
"""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from .. import jsontext, limits
from ..core import Failure
from ..findings import Finding
from ..normalizer import Normalizer
from ..protocols import Protocol
from ..protocols.model import Request
from ..rules import Rule
from .policy import Policy
from .recording import Recording
from .steps import Answer, Ask, Break, End, Head, Open, Step
from .stopwatch import Stopwatch
from .tries import UpstreamTry

_JSON = "application/json"
_LONG_HOLD_SECONDS = 20

logger = logging.getLogger(__name__)


class Exchange:
    def __init__(
        self,
        protocol: Protocol,
        request: Request,
        body: bytes,
        policy: Policy,
        *,
        others_running: int = 0,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.protocol, self.request, self.body, self.policy = protocol, request, body, policy
        self.sent = Recording(others_running)  # The client's body.
        self.is_over = self.is_abandoned = False
        began = clock()
        normalizer = Normalizer(
            request, protocol=protocol.name, calls=policy.calls, disable=policy.disabled, strict=policy.strict
        )
        self.lead = UpstreamTry(body, normalizer, Recording(others_running), Stopwatch(lambda: clock() - began))
        self.tries = [self.lead]
        self._is_open = self.passes_as_it_came = self._is_lingering = self._has_told_of_hold = False

    def start(self) -> Ask:
        return Ask(self.lead.body)

    def read_head(self, head: Head) -> Iterator[Step]:
        self.lead.read_head(head)
        if self.policy.observe or 200 != head.status < 400:
            self._is_open = self.passes_as_it_came = True
            yield Open(head, rewritten=False)
        elif head.status == 200 and self.request.streamed and self._has_wanted_type(head):
            yield self._open()

    def read(self, data: bytes) -> Sequence[Step]:
        out = self.lead.read(data)
        if self.passes_as_it_came:
            return (data,)
        if out and self._is_open:
            self.sent.add(out)
            return (out,)
        if len(self.lead.error_body) > limits.EVENT_BYTES:
            return list(self.read_break(str(limits.LimitError("an HTTP error's body", limits.EVENT_BYTES))))
        return list(self._send(out))

    def read_end(self) -> Iterator[Step]:
        out = self.lead.close()
        self._stop()
        if self.passes_as_it_came:
            yield End()
        elif self.lead.head.status != 200:
            self.passes_as_it_came = True
            yield Answer(self.lead.head, bytes(self.lead.error_body))
        elif self._is_open:
            yield from self._send(out)
            yield End()
        else:
            self.sent.add(out)
            failed = self.lead.normalizer.error and not self.request.streamed
            yield Answer(replace(self._labelled_head(), status=502 if failed else 200), out)

    def read_break(self, reason: str) -> Iterator[Step]:
        """The upstream cannot be reached, or its connection has broken."""
        self._stop()
        if not self.lead.normalizer.ended:
            self.lead.notes.append(Finding(Rule.CONNECTION_BROKEN, reason))
        if self._is_open or self.policy.observe:
            yield Break(reason)
            return
        failure = Failure(Rule.CONNECTION_BROKEN, f"toolmend got no answer from the upstream: {reason}")
        self.sent.add(body := jsontext.to_bytes(self.protocol.error_document(failure)))
        yield Answer(Head(502, _JSON), body)

    def tick(self) -> Iterator[Step]:
        """To be called about once a second."""
        if self.passes_as_it_came:
            return
        if self._is_lingering:
            yield from self.read_end()
        self._is_lingering = self.lead.normalizer.error is not None or self.lead.error_body.endswith(b"\n\n")
        if self.lead.stopwatch.held_for > _LONG_HOLD_SECONDS and not self._has_told_of_hold:
            self._has_told_of_hold = True
            logger.info("toolmend: a call has been held for %d s; it goes out once it is whole", _LONG_HOLD_SECONDS)

    def abandon(self, reason: str) -> None:
        """The client has left."""
        if self.is_over:
            return
        self._stop()
        if not self.lead.normalizer.ended:  # Many clients hang up as soon as they have read the ending.
            self.is_abandoned = True
            self.lead.notes.append(Finding(Rule.CLIENT_LEFT, reason))

    def _stop(self) -> None:
        self.is_over = True
        self.lead.stopwatch.stop()

    def _send(self, out: bytes) -> Iterator[Step]:
        if out:
            if not self._is_open:
                yield self._open()
            self.sent.add(out)
            yield out

    def _open(self) -> Open:
        self._is_open = True
        return Open(self._labelled_head(), rewritten=True)

    def _has_wanted_type(self, head: Head) -> bool:
        return ("text/event-stream" if self.request.streamed else "json") in head.content_type.lower()

    def _labelled_head(self) -> Head:
        """The head for a body that is decompressed, and in the mode that was asked for."""
        lead = self.lead
        head = replace(lead.head, encoding="")
        if self._has_wanted_type(head) or any(finding.rule is Rule.NO_COMPLETION for finding in lead.findings):
            return head
        if not lead.normalizer.error:
            lead.notes.append(Finding(Rule.WRONG_MODE, "The content type is not the one that was asked for."))
        return replace(head, content_type="text/event-stream" if self.request.streamed else _JSON)

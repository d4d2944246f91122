"""The normalizer: one reply's bytes in, the repaired bytes out. It does no I/O."""

import json
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any, Literal

from . import jsontext, limits
from .core import ChangeLog, Failure, ReplyState, Workspace
from .findings import EventRanges, Finding
from .pipeline import Pipeline
from .protocols import PROTOCOLS
from .protocols.model import Request
from .rules import Grade, Rule
from .wire import body, sse
from .wire.frames import Frame

KEEP_ALIVE_SECONDS = 15

# Turning a document into events is our doing, so the bookkeeping of those events is nobody's fault.
_ABOUT_STREAMS = frozenset(
    {
        *(Rule.DELTA_LAYOUT, Rule.FINISH_CROWDED, Rule.FINISH_EARLY, Rule.DONE_MARKER),
        *(Rule.EVENT_MISSING, Rule.SEQUENCE_NUMBER, Rule.EVENTS_RENUMBERED, Rule.ARGUMENTS_MISPLACED),
    }
)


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
    from chat replies all that OpenAI's schema lacks. No method ever raises.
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
        self.size = 0  # Bytes fed so far.
        self._wants_stream = request.streamed
        self._changes = ChangeLog(frozenset(map(interpreted_rule, disable)))
        policy = replace(self._protocol.policy, live=calls == "live" and request.streamed is not False, strict=strict)
        self._workspace = Workspace(request.context, self._changes, policy, request.gist)
        self._pipeline = Pipeline(self._protocol, request, self._workspace)
        self._machine, self._fast_path = self._pipeline.machine, self._pipeline.fast_path
        self._body = body.BodyReader(self._protocol.framing, expects_stream=request.streamed is not False)
        self._clock = clock
        self._silent_since: float | None = None
        self._is_between_events = False  # Of a stream that the client gets as it comes.
        self._is_closed = False

    @property
    def findings(self) -> list[Finding]:
        """Each rule that applied so far, with the events that it concerns."""
        self._pipeline.catch_up()
        return self._changes.findings

    @property
    def origins(self) -> EventRanges:
        """For each event that was sent, the number of the upstream event that caused it."""
        self._pipeline.catch_up()
        return self._changes.origins

    @property
    def error(self) -> str | None:
        """The message of the error ending, if the reply got one. A plain reply then deserves status 502."""
        return self._machine.failure.message if self._machine.failure else None

    @property
    def ended(self) -> bool:
        """Whether the client has been given the reply's ending."""
        return self._machine.state in (ReplyState.ENDED, ReplyState.ABORTED)

    @property
    def events_read(self) -> int:
        return self._fast_path.events_read

    @property
    def first_held(self) -> int | None:
        """The number of the oldest event that is waiting, if any is."""
        event = self._workspace.queue.first
        return event.number if event else None

    def feed(self, data: bytes) -> bytes:
        self.size += len(data)
        try:
            if self._is_between_events and self.size <= limits.REPLY_BYTES and (out := self._fast_path.forward(data)):
                self._silent_since = None
                return out
        except Exception as error:
            self._pipeline.distrust(error)
        return b"" if self._machine.state is ReplyState.ABORTED else self._read(data)

    def tick(self, now: float) -> bytes:
        """Tell the time, in seconds. Returns a keep-alive if the client has had nothing for long."""
        if self._silent_since is None:
            self._silent_since = now
        elif now - self._silent_since >= KEEP_ALIVE_SECONDS and self._wants_stream:
            self._pipeline.run(self._machine.keep_alive)
        return self._take_stream()

    def close(self) -> bytes:
        """The body has ended cleanly. After a broken connection, do not call this: break the client's too."""
        if self._is_closed:
            return b""
        self._is_closed, self._is_between_events = True, False
        try:
            if self._body.kept and not self._machine.failure and not self._read_kept(bytes(self._body.kept)):
                self._changes.note(Rule.NO_COMPLETION)
                return bytes(self._body.kept)
            self._pipeline.read(self._body.frames.close())
            self._pipeline.close()
            return self._take_rest()
        except Exception as error:
            self._pipeline.abandon(error)
            return self._take_rest()

    def fail(self, rule: Rule, message: str) -> None:
        """Give the reply the error ending, for a fault found outside its bytes. `close` returns it."""
        self._pipeline.fail(Failure(rule, message))

    def _read(self, data: bytes) -> bytes:
        try:
            self._pipeline.read(self._body.feed(data))
            if self.size > limits.EVENT_BYTES:
                self._body.check_size()
                limits.check_reply_size(self.size)
        except Exception as error:
            self._pipeline.abandon(error)
        self._is_between_events = self._wants_stream is not False and self._body.is_between_frames
        return self._take_stream() or self.tick(self._clock())

    def _read_kept(self, whole: bytes) -> bool:
        """Read a plain reply as the events that would have streamed it. Returns False if it is no completion."""
        if (document := body.read_object(whole)) is None:
            if self._body.is_document is False:  # Other text answers a plain request.
                return False
            self._pipeline.read(self._body.as_stream())
            return True
        if (events := self._protocol.explode(document)) is None:
            return False
        self._workspace.from_document, self._changes.muted = True, _ABOUT_STREAMS
        if "\ufffd".encode() not in whole and "\ufffd" in whole.decode(errors="replace"):
            self._changes.note(Rule.INVALID_UTF8)
            self._changes.has_changes = True
        frames = [body.to_frame(event, self._protocol.framing) for event in events]
        self._pipeline.read([*frames, Frame(sse.DONE_EVENT, None, sse.DONE)])
        return True

    def _take_stream(self) -> bytes:
        """What can be sent now. A plain reply cannot be sent in parts."""
        output = self._machine.output
        if not output or self._wants_stream is False:
            return b""
        self._silent_since = None
        out = b"".join(output)
        output.clear()
        return out

    def _take_rest(self) -> bytes:
        """What is left to send, in the mode that was asked for."""
        is_document = self._workspace.from_document
        as_stream = not self._body.is_document if self._wants_stream is None else self._wants_stream
        if as_stream == is_document and not self._machine.failure:
            self._changes.now = 0
            self._changes.note(Rule.WRONG_MODE)
        stream = b"".join(self._machine.output)
        self._machine.output.clear()
        return stream if as_stream else self._as_document(stream)

    def _as_document(self, stream: bytes) -> bytes:
        machine, changes = self._machine, self._changes
        changes.origins.bounds[:] = 0, 1
        if not machine.failure and changes.has(Rule.TRUNCATED_REPLY):  # A document cannot show that it is unfinished.
            machine.failure = Failure(Rule.TRUNCATED_REPLY, "The upstream's reply ended with no finish.")
        if machine.failure:
            return jsontext.to_bytes(self._protocol.error_document(machine.failure))
        if self._workspace.from_document and (not changes.has_changes or machine.state is ReplyState.PASSTHROUGH):
            return bytes(self._body.kept or b"")
        return jsontext.to_bytes(self._protocol.assemble(body.events_in(self._protocol.framing.split(stream))))

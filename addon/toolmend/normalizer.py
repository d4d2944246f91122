"""The normalizer: one reply's bytes in, the repaired bytes out. It does no I/O."""

import json
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Literal

from . import limits
from .client_body import ClientBody
from .core import ChangeLog, FailedTurn, Failure, Finish, FinishedTurn, ReplyState, Workspace
from .core.state import READING
from .findings import EventRanges, Finding
from .jsontext import Json
from .pipeline import Pipeline
from .protocols import PROTOCOLS, parser_failure
from .protocols.model import Request
from .rules import Grade, Rule
from .wire import body, sse
from .wire.frames import Frame

type BareJson = Literal["recover", "ask"]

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

    With `defer`, the ending of a failed turn is not written. `failed_turn` describes it, and the caller
    then calls `give_up`, or reads a `next_try` and calls `continue_with`. `bare_json="ask"` makes a call
    with no marker such a turn.
    """

    def __init__(
        self,
        request: Request | Mapping[str, Any] | bytes | str | None = None,
        *,
        protocol: str = "chat",
        calls: Literal["live", "whole"] = "live",
        disable: Iterable[str | Rule] = (),
        strict: bool = False,
        defer: bool = False,
        bare_json: BareJson = "recover",
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        if protocol not in PROTOCOLS or calls not in ("live", "whole"):
            raise ValueError(f"protocol must be one of {', '.join(PROTOCOLS)}, and calls must be live or whole")
        self._protocol = PROTOCOLS[protocol]
        if not isinstance(request, Request):
            fields = json.loads(request) if isinstance(request, bytes | str) else request
            request = self._protocol.read_request(dict(fields or {}))
        self.size = 0  # Bytes fed so far.
        self._request, self._wants_stream = request, request.streamed
        self._disabled = frozenset(map(interpreted_rule, disable))
        self._changes = ChangeLog(self._disabled)
        policy = replace(
            self._protocol.policy,
            live=self._protocol.policy.live and calls == "live" and request.streamed is not False,
            strict=strict,
            expects_output=request.expects_output,
            defers=defer,
            doubts_bare_json=bare_json == "ask",
        )
        self._workspace = Workspace(request.context, self._changes, policy, request.gist)
        self._pipeline = Pipeline(self._protocol, request, self._workspace)
        self._machine, self._fast_path = self._pipeline.machine, self._pipeline.fast_path
        self._body = body.BodyReader(self._protocol.framing, expects_stream=request.streamed is not False)
        self._client = ClientBody(self._machine, self._protocol, self._body, wants_stream=request.streamed)
        self._clock = clock
        self._silent_since: float | None = None
        self._is_between_events = False  # Of a stream that the client gets as it comes.
        self._is_closed = False
        self._delivered = self._machine  # That of the try whose calls the client gets.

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

    @property
    def failed_turn(self) -> FailedTurn | None:
        return self._machine.failed_turn

    @property
    def upstream_error(self) -> Json | None:
        """The event in which the upstream reported a failure, if it did."""
        return self._machine.upstream_error

    @property
    def called(self) -> list[str]:
        """The tool of each call that the client got."""
        return [call.header.name for outcome in self._delivered.outcomes for call in outcome.calls]

    @property
    def finished_turns(self) -> list[FinishedTurn]:
        """For each choice with calls, what the server may need back with them."""
        machine = self._delivered
        return machine.writer.finished_turns(machine.outcomes) if self.called and not self.error else []

    @property
    def output_tokens(self) -> int:
        return self._machine.reader.output_tokens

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
        elif now - self._silent_since >= KEEP_ALIVE_SECONDS and self._wants_stream and not self.ended:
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
            return self._take_stream() if self.failed_turn else self._take_rest()
        except Exception as error:
            self._pipeline.abandon(error)
            return self._take_rest()

    def fail(self, rule: Rule, message: str) -> None:
        """Give the reply the error ending, for a fault found outside its bytes. `close` returns it."""
        self._pipeline.fail(Failure(rule, message))

    def broke(self, reason: str) -> None:
        """The connection has broken. That may make a failed turn; if it does not, break the client's too."""
        if self._machine.state in READING:
            self._is_closed, self._is_between_events = True, False
            self._pipeline.run(partial(self._machine.note_break, reason))

    def read_error(self, status: int, data: bytes) -> bytes:
        """In place of `feed` and `close`: the whole reply, if this error quotes whole calls. Otherwise nothing."""
        if failure := parser_failure(status, data):
            self._pipeline.run(partial(self._machine.recover_from, failure))
        self._is_closed = True
        return self._client.take_rest() if self.called else b""

    def give_up(self, *, final: bool = False) -> bytes:
        """The ending of the failed turn. `final` tells the client not to try again."""
        self._pipeline.give_up(final=final)
        if not self._is_closed:
            return self._take_stream()
        self._pipeline.close()
        return self._take_rest()

    def next_try(self, request: Request | None = None, *, bare_json: BareJson = "recover") -> "Normalizer":
        """A normalizer for a later try, whose own output is of no use. `request` may have other aliases."""
        later = Normalizer(
            request or self._request,
            protocol=self._protocol.name,
            calls="whole",
            disable=self._disabled,
            strict=self._workspace.policy.strict,
            defer=True,
            bare_json=bare_json,
        )
        later._machine.kept_events = []
        return later

    def can_continue_with(self, later: "Normalizer") -> bool:
        """Whether a later try has ended well, with calls, or with an answer where this one had none."""
        turn, machine = self.failed_turn, later._machine
        if not turn or turn.call_is_live or machine.state is not ReplyState.ENDED or len(machine.outcomes) != 1:
            return False
        if later.called:
            return True
        ours, theirs = self._machine.reader.only_choice(), machine.reader.only_choice()
        if turn.had_answer or machine.outcomes[0].finish is not Finish.NORMAL or not theirs.has_answer:
            return False
        return theirs.has_other_output or ours.would_answer(theirs.text_before_last_word)

    def continue_with(self, later: "Normalizer", *, discarded_tokens: int = 0) -> bytes:
        """All the rest of the reply. `discarded_tokens` is the output of any tries between the two."""
        self._pipeline.continue_with(later._pipeline, discarded_tokens=discarded_tokens)
        self._is_closed, self._is_between_events, self._delivered = True, False, later._machine
        return self._client.take_rest()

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
            if not sse.is_document(whole):  # Other text answers a plain request.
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
        if out := self._client.take_ready():
            self._silent_since = None
        return out

    def _take_rest(self) -> bytes:
        self._client.check_mode()
        return self._client.take_rest()

"""What the codecs have in common: reading frames, the error ending, and keep-alives."""

import json
import re
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import ClassVar

from .. import jsontext, limits
from ..core import Event, Failure, Ids, Ledger, Policy, Turn
from ..rules import Rule
from ..wire import sse
from .model import Request, argument_text
from .outbox import Outbox

# Servers written in Python send `-Infinity` as a log probability, and clients do not mind.
_EVENT_DECODER = json.JSONDecoder()
KEEP_ALIVE_WORD = re.compile(r"p[io]ng|keep[-_ ]?alive|heartbeat", re.IGNORECASE)
# Only what surely holds nothing: any other data could be the remains of an event, or an error.
_KEEP_ALIVE_DATA = re.compile(
    rf"""\s*+(?:null|:[^"{{}}]*|["\[]?(?:{KEEP_ALIVE_WORD.pattern}|[a-z ]*processing)[]"]?)?\s*""", re.IGNORECASE
)
_EXCERPT = 120


class DamagedError(Exception):
    """An event, or a part of one that may hold text or arguments, cannot be read."""

    def __init__(self, remains: object) -> None:
        message = f"The upstream sent an event that cannot be read: {argument_text(remains)[:_EXCERPT]!r}"
        self.failure = Failure(Rule.DAMAGED_EVENT, message)


@dataclass(frozen=True)
class CodecSettings:
    live: bool = True
    strict: bool = False


@dataclass(frozen=True)
class Inlet:
    """Where an event's one text stands, and how the text of like events can enter without being parsed."""

    key: str
    text: str
    take: Callable[[str], bool]  # Takes a text only if it can be sent at once, and says whether it did.
    log: Callable[[list[str]], None] | None = None  # Is told what was taken, before the codec reads on.


class Codec(ABC):
    """Reads one protocol's events into turns, and repairs what is particular to that protocol."""

    replaces_reused_ids: ClassVar[bool] = True
    blank_is_valid: ClassVar[bool] = False

    def __init__(self, request: Request, ledger: Ledger, settings: CodecSettings) -> None:
        self.request, self.ledger, self.settings = request, ledger, settings
        this = weakref.proxy(self)  # In a cycle, the parsed request would wait for the garbage collector.
        self.outbox = Outbox(ledger, lambda event: this._prepare(event))
        self.ended = False
        self.failure: Failure | None = None
        self.from_document = False  # The events were made from a plain reply.
        self._last: Event | None = None
        self._turns: list[Turn] = []
        self._tainted = False
        self._ids = Ids(request.gist, request.context, replace_reused=self.replaces_reused_ids)

    def read(self, frame: sse.Frame) -> None:
        if self.failure:
            return
        self._last = None
        if frame.data is None:
            self._read_comment(frame)
        elif frame.data[:1] != b"{" and frame.data.strip() == sse.DONE:
            self._read_done(frame)
        else:
            self._read_data(frame, frame.data)
        self.outbox.drain()
        if self.outbox.queue:
            self.outbox.hold(len(frame.raw), self._carries_only_text)

    def close(self) -> None:
        """The body has ended cleanly."""
        if not self.ended and not self.failure:
            self._end(deliberate=False)
        self.outbox.flush()

    def fail(self, failure: Failure, cause: Event | None = None) -> None:
        """Send the text that is held, no call, and the error ending. `cause` is the upstream's own error."""
        if self.failure:
            return
        self.failure, self.ended = failure, True
        self.ledger.has_changes = True
        self.ledger.note(failure.rule, failure.message)
        for turn in self._turns:
            turn.withhold()
        self._drop_ending(failure.rule)
        self._drop_calls(failure.rule)
        self.outbox.flush()
        self.outbox.queue.extend(self._error_events(failure, cause))
        self.outbox.flush()

    def keep_alive(self) -> None:
        """Write an event that says nothing, ahead of all that are held."""
        self.ledger.note(Rule.KEEP_ALIVE)
        self.outbox.write(self._idle_event() or self._verbatim(b": keep-alive\n\n"))

    def inlet_of_last(self) -> Inlet | None:
        """Describe the event just read, if it carried one text and nothing else that matters."""
        event = self._last
        return self._inlet_of(event) if event and not (self.ended or self._tainted or event.dropped) else None

    def taint(self) -> None:
        """Some bytes were not UTF-8, so a call that shows the mark of it must not run."""
        self.ledger.note(Rule.INVALID_UTF8)
        self.ledger.has_changes = self._tainted = True
        for turn in self._turns:
            turn.tainted = True

    @property
    def has_calls(self) -> bool:
        return any(turn.roster.calls for turn in self._turns)

    @property
    @abstractmethod
    def finished(self) -> bool:
        """Whether the upstream has said how its reply ends."""

    @abstractmethod
    def _read(self, event: Event) -> None: ...

    @abstractmethod
    def _read_late(self, event: Event) -> None:
        """Read an event that follows the reply's ending."""

    @abstractmethod
    def _end(self, *, deliberate: bool) -> None:
        """Check and release what is held. `deliberate` says that an end marker came, not just silence."""

    @abstractmethod
    def _drop_calls(self, rule: Rule) -> None:
        """Take every call out of the held events."""

    @abstractmethod
    def _drop_ending(self, rule: Rule) -> None:
        """Take the upstream's finish out of the held events."""

    @abstractmethod
    def _error_events(self, failure: Failure, cause: Event | None) -> Iterable[Event]: ...

    @abstractmethod
    def _idle_event(self) -> Event | None: ...

    @abstractmethod
    def _inlet_of(self, event: Event) -> Inlet | None: ...

    @abstractmethod
    def _carries_only_text(self, event: Event) -> bool: ...

    @abstractmethod
    def _prepare(self, event: Event) -> None:
        """Make the last edits to an event, now that all before it have left."""

    def _read_data(self, frame: sse.Frame, data: bytes) -> None:
        try:
            if (event := self._parse(frame, data)) and self.ended:
                self._read_late(event)
            elif event:
                self._read(event)
                self._last = event
        except DamagedError as damage:
            if self.ended:
                self.ledger.drop(self._verbatim(frame.raw), Rule.DATA_AFTER_END)
            else:
                self.fail(damage.failure)

    def _read_done(self, frame: sse.Frame) -> None:
        self.ledger.drop(self._verbatim(frame.raw), Rule.DONE_MARKER)
        if not self.ended:
            self._end(deliberate=True)

    def _read_comment(self, frame: sse.Frame) -> None:
        self.outbox.queue.append(self._verbatim(frame.raw))

    def _new_turn(self) -> Turn:
        if len(self._turns) >= limits.CALLS:
            raise limits.LimitError("choices in one reply", limits.CALLS)
        turn = Turn(self.request.context, self.ledger, self._ids, Policy(self.settings.live, self.blank_is_valid))
        turn.tainted = self._tainted
        self._turns.append(turn)
        return turn

    def _verbatim(self, raw: bytes) -> Event:
        return Event(self.ledger.now, {}, raw)

    def _parse(self, frame: sse.Frame, data: bytes) -> Event | None:
        limits.check_event_size(len(data))
        try:
            value = jsontext.loads(data.decode(), _EVENT_DECODER)
        except ValueError:
            value = None
        if type(value) is not dict:
            return self._salvage(frame, data)
        event = Event(self.ledger.now, value, frame.raw, frame.name)
        if frame.flaw:
            self.ledger.change(event, frame.flaw)
        return event

    def _salvage(self, frame: sse.Frame, data: bytes) -> Event | None:
        """Tell keep-alives and events that can be read after all from damaged ones."""
        text = data.decode(errors="replace")
        if frame.name == b"error":
            self.fail(Failure(Rule.MID_STREAM_ERROR, text or "The upstream reported an error."))
            return None
        named_so = KEEP_ALIVE_WORD.fullmatch((frame.name or b"").decode(errors="replace"))
        if named_so or _KEEP_ALIVE_DATA.fullmatch(text):
            rule = Rule.CHUNK_SHAPE if text == "null" else Rule.SSE_FRAMING
            self.ledger.drop(self._verbatim(frame.raw), rule if text else frame.flaw or rule)
            return None
        value = jsontext.object_in(text, jsontext.LENIENT)
        if value is None:
            raise DamagedError(text)
        event = Event(self.ledger.now, value, frame.raw, frame.name)
        if text.encode() == data:
            self.ledger.change(event, Rule.SSE_FRAMING)
        else:
            event.changed = True
            self.taint()
        return event

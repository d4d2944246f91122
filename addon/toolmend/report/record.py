"""What is kept of one turn: the client's request, what the client got, and each try at the upstream."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property

from .. import limits
from ..findings import EventRanges, Finding
from ..normalizer import Normalizer
from ..protocols import Protocol
from ..protocols.model import Reply, Request
from ..rules import Rule
from . import reading


class FormatError(ValueError):
    """Input that cannot be read. The message names the cause, for the user."""


class Fate(Enum):
    """What became of a try."""

    SENT = "sent"  # The client's reply was made from it, be it an HTTP error. At most one try is.
    CONTINUED = "continued"  # It took over where the sent one failed.
    REFUSED = "refused"  # The upstream answered with an HTTP error, which the client never heard of.
    DISCARDED = "discarded"  # It was no better than the sent one, or has not ended.


class Progress(Enum):
    FINISHED = "finished"
    ARRIVING = "arriving"  # Also of a flow that was saved before its end.
    ABANDONED = "abandoned"  # The client hung up first.


@dataclass(frozen=True)
class Timing:
    """In seconds since the client's request arrived."""

    began: float = 0.0
    ended: float | None = None
    arrivals: list[tuple[int, float]] = field(default_factory=list)  # Events read by then, for the first reads.
    holds: list[tuple[int, float]] = field(default_factory=list)  # The first event held, and for how long.


@dataclass(frozen=True)
class Try:
    """One request to the upstream, and its answer."""

    reply: bytes  # Decompressed, and otherwise as it came.
    findings: list[Finding] = field(default_factory=list)  # On its request and on its reply.
    status: int = 200  # 0 if no answer came.
    fate: Fate = Fate.SENT
    request: bytes | None = None  # None if it is the client's own.
    note: str = ""  # The words that toolmend added to the request, when it asked again.
    timing: Timing = field(default_factory=Timing)

    @property
    def rules(self) -> list[Rule]:
        return list(dict.fromkeys(finding.rule for finding in self.findings))


@dataclass(frozen=True)
class Record:
    protocol: Protocol
    request_body: bytes  # As the client sent it.
    client: bytes  # What the client got.
    tries: list[Try]  # At least one, in order.
    origins: EventRanges = field(default_factory=EventRanges)  # For each client event, the sent try's that caused it.
    url: str = ""
    progress: Progress = Progress.FINISHED
    observed: bool = False
    strict: bool = False
    disabled: tuple[str, ...] = ()
    cropped: bool = False  # A side was past the capture limit.
    remarks: tuple[str, ...] = ()  # About the capture, or what was found under a rule that no longer exists.
    via_gateway: bool = False
    behind: list["Record"] = field(default_factory=list)  # Turns on the far side of a gateway.
    is_behind_gateway: bool = False  # It is one of those, and so a part of another flow's record.
    shared: bool = False  # One of those, when it may belong to another request as well.
    hide_keys: Callable[[str], str] = str  # For a key that shows only once the reply's pieces are joined.
    _replies: dict[bytes, Reply] = field(default_factory=dict, init=False, repr=False, compare=False)
    _condensed: dict[bytes, bytes] = field(default_factory=dict, init=False, repr=False, compare=False)

    @cached_property
    def request(self) -> Request:
        return self.protocol.parse_request(self.request_body) or Request()

    @property
    def sent(self) -> Try:
        """The try that the client's reply was made from or, until there is one, the latest."""
        return next((each for each in self.tries if each.fate is Fate.SENT), self.tries[-1])

    @property
    def continuation(self) -> Try | None:
        return next((each for each in self.tries if each.fate is Fate.CONTINUED), None)

    @property
    def upstream(self) -> bytes:
        return self.sent.reply

    @property
    def status(self) -> int:
        return self.sent.status

    @property
    def findings(self) -> list[Finding]:
        return [finding for each in self.tries for finding in each.findings]

    @cached_property
    def rules(self) -> list[Rule]:
        return list(dict.fromkeys(finding.rule for finding in self.findings))

    @property
    def upstream_reply(self) -> Reply:
        return self.read(self.upstream)

    @property
    def client_reply(self) -> Reply:
        return self.read(self.client)

    def read(self, recorded: bytes) -> Reply:
        """One of this record's bodies, as a plain reader puts it together."""
        if recorded not in self._replies:
            self._replies[recorded] = self.protocol.read_reply(self.condensed(recorded))
        return self._replies[recorded]

    def condensed(self, recorded: bytes) -> bytes:
        if recorded not in self._condensed:
            self._condensed[recorded] = reading.condensed(recorded)
        return self._condensed[recorded]

    @property
    def running(self) -> bool:
        return self.progress is Progress.ARRIVING

    @property
    def unfinished(self) -> bool:
        """Whether the recorded bytes stop before the reply's end."""
        return self.progress is not Progress.FINISHED or self.cropped or Rule.CONNECTION_BROKEN in self.sent.rules

    def normalizer(self) -> Normalizer:
        return Normalizer(self.request, protocol=self.protocol.name, disable=self.disabled, strict=self.strict)


def status_finding(status: int) -> Finding:
    """For an HTTP error that reached the client. A 4xx is about the request, unless it says to come back later."""
    refused = 400 <= status < 500 and status not in (408, 409, 425, 429)
    return Finding(Rule.REQUEST_REFUSED if refused else Rule.HTTP_ERROR, f"status {status}")


def repair(normalizer: Normalizer, capture: bytes) -> bytes:
    """Feed a capture in pieces, so that the limits apply as they do to a live reply."""
    return b"".join(normalizer.feed(capture[at : at + limits.MIB]) for at in range(0, len(capture), limits.MIB))

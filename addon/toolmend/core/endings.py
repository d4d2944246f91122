"""How a reply can end: what the upstream said, and what the client is to get."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from ..rules import Rule
from .calls.checked import CheckedCall
from .calls.received import ReceivedCall
from .events import Event


class Finish(Enum):
    """What the upstream said of its reply. Each value completes "the reply ..." in an error message."""

    NORMAL = "finished"
    PAUSED = "was paused"  # Between two parts, so the calls that it holds are whole.
    LENGTH = "reached its token limit"
    FILTERED = "was stopped by the server's own checks"
    UNKNOWN = "ended with an unknown finish reason"
    CUT = "ended with no finish"


@dataclass(frozen=True)
class Ending:
    """What a reader has found out about the end of one choice."""

    finish: Finish
    at_limit: bool = False  # The reply used all the tokens that it was allowed, whatever its finish says.
    says_calls: bool = False  # The finish says that tools were called.
    may_stop: bool = False  # The finish is valid beside calls, although it does not say so.
    is_stated: bool = True  # False if only an end marker came, and no finish.
    may_be_empty: bool = False  # The client has asked for it, as with a stop sequence.


class Label(Enum):
    """A finish that the client gets in place of the upstream's. Each protocol spells them in its own way."""

    STOP = auto()
    CALLS = auto()
    LENGTH = auto()


@dataclass(frozen=True)
class Failure:
    """Why a reply gets the error ending."""

    rule: Rule
    message: str
    cause: Event | None = None  # The upstream's own error.
    quotes: Sequence[str] = ()  # The texts in a parser's error, which may hold what the model wrote.
    finish: Finish | None = None  # That which cut a call, if one did.
    is_final: bool = False  # The client should not try again.

    @property
    def code(self) -> str:
        return self.rule.name.lower()


class ReplyError(Exception):
    """The reply cannot go on, or one of its calls must not be run."""

    def __init__(self, rule: Rule, message: str) -> None:
        self.failure = Failure(rule, message)

    @classmethod
    def of(cls, failure: Failure) -> "ReplyError":
        error = cls(failure.rule, failure.message)
        error.failure = failure
        return error


@dataclass(frozen=True)
class Outcome:
    """What the client is to get of one choice."""

    finish: Finish
    calls: Sequence[CheckedCall] = ()
    dropped: Mapping[ReceivedCall, Rule] = field(default_factory=dict)  # Entries that were no calls of their own.
    relabel: tuple[Label, Rule] | None = None

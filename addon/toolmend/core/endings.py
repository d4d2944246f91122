"""How a reply can end."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

from ..rules import Rule
from .call import Call


class Finish(Enum):
    """What the upstream said of its reply. Each value completes "the reply ..." in an error message."""

    NORMAL = "finished"
    PAUSED = "was paused"  # Between two parts, so the calls that it holds are whole.
    LENGTH = "reached its token limit"
    FILTERED = "was stopped by the server's own checks"
    UNKNOWN = "ended with an unknown finish reason"
    CUT = "ended with no finish"


@dataclass(frozen=True)
class Failure:
    """The error ending. Agents retry in silence on words such as "terminated", so ours avoid them."""

    rule: Rule
    message: str

    @property
    def code(self) -> str:
        return self.rule.name.lower()


@dataclass(frozen=True)
class Outcome:
    """What the client is to get: calls and a finish, or else a failure."""

    finish: Finish
    calls: Sequence[Call] = ()
    failure: Failure | None = None

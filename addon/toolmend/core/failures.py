"""Failed turns, and what takes their place."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from ..jsontext import Json
from ..rules import Rule
from .calls.checked import CheckedCall


class FailureReason(Enum):
    """Why a turn in which tools were offered has given the agent nothing to go on with."""

    EMPTY = auto()  # It finished with no text and no call.
    NO_FINISH = auto()  # It stopped with no text, no call and no finish.
    PROMISED_CALL = auto()  # Its finish says that tools were called, and none was.
    TOKEN_LIMIT = auto()  # It reached the limit in a call, or before any text.
    CUT_CALL = auto()
    UNREADABLE_CALL = auto()
    UNKNOWN_TOOL = auto()  # Its last word is a leaked call to a tool that was not offered.
    BARE_JSON = auto()  # It is shaped like a call and has no marker, so it may be the answer.
    PARSER_FAILED = auto()
    UPSTREAM_ERROR = auto()
    BROKEN = auto()  # Its connection broke, or its bytes are damaged.


@dataclass(frozen=True)
class FailedTurn:
    reason: FailureReason
    text_sent: str  # What the client has, or will have, if a later try continues the reply.
    had_answer: bool  # Then only calls can continue the reply.
    call_is_live: bool  # The client has a part of a call, so no later try can continue the reply.
    repeatable: bool  # False if asking again could do twice what the server has done once.


@dataclass(frozen=True)
class Continuation:
    """What follows a failed turn's text, in place of its calls and its finish."""

    rule: Rule
    document: Json = field(default_factory=dict)  # A later try's whole reply, repaired.
    calls: Sequence[CheckedCall] = ()  # Or the calls that the server's error quoted.
    spent: int = 0  # The output tokens of the tries before it.
    text_sent: str = ""

    def unsaid(self, text: str) -> str:
        """A model that is asked again often starts with the same words."""
        said = self.text_sent.strip()
        return text.lstrip().removeprefix(said) if said and text.lstrip().startswith(said) else text

    def usage(self, counts: Json, output_key: str) -> Json:
        """Agents measure their context by the input, so only the output is added up."""
        keys = (key for key in (output_key, "total_tokens") if type(counts.get(key)) is int)
        return counts | {key: counts[key] + self.spent for key in keys}

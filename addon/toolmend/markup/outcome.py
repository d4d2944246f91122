"""What recovery tells its caller."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from ..context import Tool
from ..jsontext import Json
from ..nearmiss import NearMiss
from ..rules import Rule


class TextFate(Enum):
    KEEP = auto()
    DROP = auto()
    REASONING = auto()  # It leaves the visible text and becomes reasoning.


@dataclass(frozen=True, slots=True)
class Span:
    """The fate of the next `length` characters of content. Any fate but KEEP names its rule."""

    length: int
    fate: TextFate = TextFate.KEEP
    rule: Rule | None = None


@dataclass(frozen=True, slots=True)
class FoundCall:
    tool: Tool
    arguments: Json
    rule: Rule
    id: str = ""  # Only if the markup gave one.
    in_reasoning: bool = False  # It began in the reasoning channel, which is never edited.
    repairs: Sequence[NearMiss] = ()  # The near misses that reading it took, to be reported beside `rule`.
    closed: bool = True  # False if it ends with its last value, so that further ones may have been cut off.


class FailedLeak(Enum):
    """Why a reply's last word, which was marked as a call and is no quotation, gave none."""

    CUT = Rule.MARKUP_CUT_SHORT
    UNREADABLE = Rule.MARKUP_AMBIGUOUS
    UNDECLARED = Rule.MARKUP_UNDECLARED


@dataclass(frozen=True, slots=True)
class MarkupRefusal:
    """The guard that kept markup as text, and a sentence on why."""

    rule: Rule
    detail: str

    @property
    def failure(self) -> FailedLeak | None:
        """What it means for a last word. None if the text was not meant as a call, or may not be one."""
        return FailedLeak(self.rule) if self.rule in FailedLeak else None


@dataclass(frozen=True, slots=True)
class Recovered:
    """Each list of spans covers all the content that was still undecided, so the caller applies just one."""

    spans: Sequence[Span] = ()  # What goes with `calls`. A last word that failed stays.
    calls: Sequence[FoundCall] = ()
    refusals: Sequence[MarkupRefusal] = ()
    failure: FailedLeak | None = None
    spans_if_dropped: Sequence[Span] = ()  # The last word goes, because a later try takes its place.
    spans_if_kept: Sequence[Span] = ()  # The last word stays, because `calls` are not made after all.
    markerless: bool = False  # Only their shape suggests `calls`, so they may be the model's answer.
    is_silent: bool = True  # The content is only white space, framing, a think block or marked calls that are made.

"""What recovery tells its caller."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from ..context import Tool
from ..jsontext import Json
from ..rules import Rule


class Fate(Enum):
    KEEP = auto()
    DROP = auto()
    REASONING = auto()  # It leaves the visible text and becomes reasoning.


@dataclass(frozen=True, slots=True)
class Span:
    """The fate of the next `length` characters of content. Any fate but KEEP names its rule."""

    length: int
    fate: Fate = Fate.KEEP
    rule: Rule | None = None


@dataclass(frozen=True, slots=True)
class FoundCall:
    tool: Tool
    arguments: Json
    rule: Rule
    id: str = ""  # Only if the markup gave one.
    in_reasoning: bool = False  # It began in the reasoning channel, which is never edited.


@dataclass(frozen=True, slots=True)
class Refusal:
    """The guard that kept markup as text, and a sentence on why."""

    rule: Rule
    detail: str


@dataclass(frozen=True, slots=True)
class Recovered:
    spans: Sequence[Span] = ()  # They cover all the content that was still undecided.
    calls: Sequence[FoundCall] = ()
    refusals: Sequence[Refusal] = ()

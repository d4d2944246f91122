"""A tool call that has passed its check."""

from collections.abc import Sequence
from dataclasses import dataclass

from ...nearmiss import NearMiss
from ...rules import Rule
from .received import CallHeader, ReceivedCall


@dataclass(frozen=True, eq=False)
class CheckedCall:
    header: CallHeader
    arguments: str
    rules: tuple[Rule, ...] = ()  # Why its arguments changed, or why it was made.
    repairs: Sequence[NearMiss] = ()  # Those of its rules that have more to say.
    freeform: bool = False
    received: ReceivedCall | None = None  # None if it was recovered, or stood under another's header.
    made: bool = False  # No upstream event can carry it, so the writer writes it whole.
    source: str = ""  # The upstream's statement of the arguments that was believed.
    unsent: str = ""  # The end of its arguments that none of its fragments can carry.

    @property
    def all_rules(self) -> list[Rule]:
        return [*self.rules, *filter(None, (self.header.id_rule, self.header.name_rule))]

"""What a fix is: a rule, a change, and the errors that point at it."""

from collections.abc import Callable
from dataclasses import dataclass

from ...rules import Rule
from .draft import Draft
from .refusal import RefusalText

type Change = Callable[..., None]  # Takes a draft, and then the fix's subjects.
type Lessons = dict[Fix, frozenset[str]]  # The fixes that a server needs, each with its subjects.


@dataclass(frozen=True, eq=False)
class Fix:
    """`sign`, `clue` and `unless` are patterns, searched for in the lower-case text of a refusal."""

    rule: Rule
    change: Change
    sign: str = ""  # The error says that this is the fault.
    clue: str = ""  # The error may mean it. That counts only if no sign leads to a change.
    unless: str = ""
    is_last_resort: bool = False  # It waits until the milder fixes for its sign have nothing left to change.
    subjects: Callable[[RefusalText, Draft], set[str]] | None = None  # What it is to work on, such as a field's name.
    implies: Change | None = None
    is_safe: bool = False  # It loses nothing, and cures what a server may drop in silence, so `always` applies it.

"""An event on its way to the client."""

from dataclasses import dataclass

from ..jsontext import Json
from ..rules import Rule


@dataclass(eq=False, slots=True)
class Event:
    """Its JSON is edited in place, which keeps unknown fields, and is sent only if `changed`. Else `raw` is."""

    number: int  # Of the upstream event that this is, or that it was made because of.
    data: Json
    raw: bytes = b""  # Empty if toolmend made it.
    name: bytes | None = None
    flaw: Rule | None = None  # What is amiss with its framing.
    changed: bool = False
    dropped: bool = False
    text_rule: Rule | None = None  # Why its text or arguments were rewritten, if they were.
    count: int = 1  # More if it stands for a run of like events, and holds the text of them all.

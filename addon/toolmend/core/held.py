"""Texts that wait for a decision, each with the place where the decision is to be written."""

from collections import deque
from collections.abc import Collection
from dataclasses import dataclass

from ..jsontext import Json
from ..rules import Rule
from .changes import ChangeLog
from .events import Event


@dataclass(eq=False, slots=True)
class HeldText:
    event: Event
    holder: Json
    key: str

    @property
    def text(self) -> str:
        text: str = self.holder[self.key]
        return text

    def rewrite(self, text: str, rules: Collection[Rule], changes: ChangeLog) -> None:
        if text == self.text:
            return
        self.holder[self.key] = text
        for rule in rules:
            self.event.text_rule = rule
            changes.edited(self.event, rule)


def merge_last_two(held: deque[HeldText], head: Event, last: Event) -> bool:
    """Move the text of `last` into `head`, if theirs are the last two in `held`. Returns whether they are."""
    if len(held) < 2 or held[-1].event is not last or held[-2].event is not head:
        return False
    text = held.pop().text
    held[-1].holder[held[-1].key] += text
    return True

"""The one gate through which text and arguments enter the core."""

from collections.abc import Callable
from dataclasses import dataclass

from ..jsontext import Json


@dataclass(frozen=True, slots=True)
class TextField:
    """Where an event had a text, and how more text for the same place can enter with no event."""

    holder: Json
    key: str
    take: Callable[[str], bool]  # Takes a text only if there is nothing to decide about it, and says whether it did.


class Intake:
    def __init__(self) -> None:
        self.watched: list[TextField] | None = None  # While this is a list, it collects the fields that are read.
        self.already_taken = False  # The event being read repeats texts that came in through `take`.

    def admits(self, holder: Json, key: str, take: Callable[[str], bool]) -> bool:
        """Whether the text at `holder[key]` is new."""
        if self.watched is not None:
            self.watched.append(TextField(holder, key, take))
        return not self.already_taken

"""What a server may need back with the calls of a finished turn."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..jsontext import Json
from .calls.checked import CheckedCall


@dataclass(frozen=True)
class FinishedCall:
    id: str
    name: str
    arguments: str
    extras: Json  # What else came with it, such as a signature.

    @classmethod
    def of(cls, call: CheckedCall, extras: Json) -> "FinishedCall":
        return cls(call.header.id, call.header.name, call.arguments, extras)


@dataclass(frozen=True)
class FinishedTurn:
    calls: Sequence[FinishedCall]
    reasoning: Json  # As the upstream sent it. Empty if it held a call, which would teach the model to leak again.

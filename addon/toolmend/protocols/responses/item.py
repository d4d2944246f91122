"""An output item, as far as its events have told of it."""

from dataclasses import dataclass, field

from ...core import Event
from ...jsontext import Json, as_object, as_text
from ..model import argument_text, is_from_code
from ..parts import PartKind, ReplyPart
from .grammar import BY_CALL_TYPE, Family

KINDS = {"message": PartKind.TEXT, "reasoning": PartKind.REASONING, **dict.fromkeys(BY_CALL_TYPE, PartKind.CALL)}
_CLIENT_TOOLS = ("local_shell_call", "shell_call", "apply_patch_call", "computer_call")


def is_runnable(copy: Json) -> bool:
    """Whether an item is a call to one of the built-in tools that the client runs."""
    hosted = as_text(as_object(copy.get("environment")).get("type")).startswith("container")
    return copy.get("execution") == "client" or (copy.get("type") in _CLIENT_TOOLS and not hosted)


@dataclass(eq=False)
class Strand:
    """One text of an item: a content part, a summary part, or a call's arguments."""

    family: Family
    position: int = 0
    received: list[str] = field(default_factory=list)
    sent: list[str] = field(default_factory=list)
    text_done: Event | None = None
    part_done: bool = False


@dataclass(eq=False)
class Item(ReplyPart):
    type: str = ""
    id: str = ""
    slot: int | None = None  # The upstream's index for it.
    latest: Json = field(default_factory=dict)  # Its latest copy.
    strands: dict[tuple[str, int], Strand] = field(default_factory=dict)  # By list and the upstream's index.
    call_ids: set[str] = field(default_factory=set)
    sent_copy: Json | None = None

    def strands_in(self, list_key: str) -> list[Strand]:
        return [strand for strand in self.strands.values() if strand.family.list_key == list_key]

    def learn(self, copy: Json) -> None:
        """Take from a copy of the item whatever is still blank. Filled beats blank."""
        self.latest = self.latest | copy
        if call := self.call:
            self.call_ids.add(as_text(copy.get("call_id")))
            call.id = call.id or as_text(copy.get("call_id"))
            call.name = call.name or as_text(copy.get("name"))
            call.namespace = call.namespace or (not call.live and as_text(copy.get("namespace"))) or ""
            call.from_code |= is_from_code(copy)
            call.cut |= copy.get("status") == "incomplete"
            call.copies.append(argument_text(copy.get(BY_CALL_TYPE[self.type].text_key)))

    def whole(self) -> Json:
        """A closing copy, for an item that the upstream never closed."""
        copy = self.latest | {"status": "completed"}
        for key in ("content", "summary"):
            if strands := self.strands_in(key):
                copy[key] = [strand.family.part("".join(strand.received)) for strand in strands]
        return copy

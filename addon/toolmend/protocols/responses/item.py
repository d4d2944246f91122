"""An output item, and what keeps its many copies saying the same."""

from dataclasses import dataclass, field

from ... import jsontext
from ...core import Call, Event, Ledger
from ...jsontext import Json, as_object, as_objects, as_text
from ...rules import Rule
from ..model import argument_text, is_from_code
from ..parts import Kind, Part
from .grammar import BY_CALL_TYPE, BY_PART_TYPE, OUTPUT_TEXT, Family

KINDS = {"message": Kind.TEXT, "reasoning": Kind.REASONING, **dict.fromkeys(BY_CALL_TYPE, Kind.CALL)}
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
class Item(Part):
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

    def reconcile(self, event: Event, copy: Json, ledger: Ledger, *, closing: bool) -> None:
        """Make a copy that is leaving agree with what the client has been told."""
        if not copy.get("encrypted_content"):  # That is bound to the id that it came with.
            ledger.set(event, copy, "id", self.id, Rule.ITEM_ID_UNSTABLE if copy.get("id") else Rule.FIELD_MISSING)
        if self.call:
            self._reconcile_call(event, copy, ledger, self.call, closing=closing)
        elif self.kind is Kind.TEXT:
            ledger.set(event, copy, "role", copy.get("role") or "assistant", Rule.FIELD_MISSING)
            rule = Rule.COPIES_DISAGREE if closing else Rule.FIELD_MISSING
            ledger.set(event, copy, "content", self._parts(event, copy, ledger) if closing else [], rule)
        elif self.kind is Kind.REASONING:
            summary = as_objects(copy.get("summary")) if closing else []
            ledger.set(event, copy, "summary", summary, Rule.FIELD_MISSING)

    def reconcile_text(self, event: Event, holder: Json, strand: Strand, ledger: Ledger) -> None:
        """Make a whole statement of one text agree with the deltas that were sent."""
        key = strand.family.text_key
        if call := self.call:
            stated = holder.get(key)
            if isinstance(stated, dict | list):
                ledger.set(event, holder, key, jsontext.dumps(stated), Rule.ARGUMENTS_OBJECT)
            text = as_text(holder.get(key))
            if call.rules and (jsontext.agree(text, call.source) or not text):
                ledger.set(event, holder, key, call.arguments, call.rules[0])
            elif not jsontext.agree(text, call.arguments):
                ledger.set(event, holder, key, call.arguments, Rule.COPIES_DISAGREE)
        elif strand.family is OUTPUT_TEXT and (self.edited_by or not holder.get(key)):
            ledger.set(event, holder, key, "".join(strand.sent), self.edited_by or Rule.COPIES_DISAGREE)

    def _parts(self, event: Event, copy: Json, ledger: Ledger) -> list[Json]:
        parts, strands = as_objects(copy.get("content")), self.strands_in("content")
        for part, strand in zip(parts, strands, strict=False):
            if BY_PART_TYPE.get(as_text(part.get("type"))) is strand.family:
                self.reconcile_text(event, part, strand, ledger)
        return parts + [strand.family.part("".join(strand.sent)) for strand in strands[len(parts) :]]

    def _reconcile_call(self, event: Event, copy: Json, ledger: Ledger, call: Call, *, closing: bool) -> None:
        ledger.set(event, copy, "call_id", call.id, call.id_rule or Rule.COPIES_DISAGREE)
        ledger.set(event, copy, "name", call.name, call.name_rule or Rule.COPIES_DISAGREE)
        if call.namespace:
            ledger.set(event, copy, "namespace", call.namespace, call.name_rule or Rule.COPIES_DISAGREE)
        family = BY_CALL_TYPE[self.type]
        if closing:
            self.reconcile_text(event, copy, Strand(family), ledger)
            if not (call.freeform or call.from_code):
                ledger.set(event, copy, "status", "completed", Rule.FIELD_MISSING)
        else:
            rule = Rule.ARGUMENTS_MISPLACED if copy.get(family.text_key) else Rule.FIELD_MISSING
            ledger.set(event, copy, family.text_key, "", rule)

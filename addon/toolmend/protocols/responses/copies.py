"""Keeps the many copies of an item saying the same. A call is sent four times, and clients believe different ones."""

from ... import jsontext
from ...core import CallHeader, ChangeLog, CheckedCall, Event
from ...jsontext import Json, as_objects, as_text
from ...rules import Rule
from ..parts import PartKind
from .grammar import BY_CALL_TYPE, BY_PART_TYPE, OUTPUT_TEXT
from .item import Item, Strand


class CopyMender:
    """Makes the copies in one event that is leaving agree with what the client has been told."""

    def __init__(self, event: Event, changes: ChangeLog) -> None:
        self._event, self._changes = event, changes

    def mend_item(self, item: Item, copy: Json, *, closing: bool) -> None:
        if not copy.get("encrypted_content"):  # That is bound to the id that it came with.
            self._set(copy, "id", item.id, Rule.ITEM_ID_UNSTABLE if copy.get("id") else Rule.FIELD_MISSING)
        if item.call and item.call.header:
            self._mend_header(copy, item.call.header)
            self._mend_call(item, copy, closing=closing)
        elif item.kind is PartKind.TEXT:
            self._set(copy, "role", copy.get("role") or "assistant", Rule.FIELD_MISSING)
            if closing:
                self._set(copy, "content", self._content(item, copy), Rule.COPIES_DISAGREE)
            else:
                self._set(copy, "content", [], Rule.FIELD_MISSING)
        elif item.kind is PartKind.REASONING:
            self._set(copy, "summary", as_objects(copy.get("summary")) if closing else [], Rule.FIELD_MISSING)

    def mend_text(self, item: Item, holder: Json, strand: Strand) -> None:
        """Make a whole statement of one text agree with the deltas that were sent."""
        key = strand.family.text_key
        if item.checked:
            self._mend_arguments(holder, key, item.checked)
        elif strand.family is OUTPUT_TEXT and (item.edited_by or not holder.get(key)):
            self._set(holder, key, "".join(strand.sent), item.edited_by or Rule.COPIES_DISAGREE)

    def _content(self, item: Item, copy: Json) -> list[Json]:
        parts, strands = as_objects(copy.get("content")), item.strands_in("content")
        for part, strand in zip(parts, strands, strict=False):
            if BY_PART_TYPE.get(as_text(part.get("type"))) is strand.family:
                self.mend_text(item, part, strand)
        return parts + [strand.family.part("".join(strand.sent)) for strand in strands[len(parts) :]]

    def _mend_header(self, copy: Json, header: CallHeader) -> None:
        self._set(copy, "call_id", header.id, header.id_rule or Rule.COPIES_DISAGREE)
        self._set(copy, "name", header.name, header.name_rule or Rule.COPIES_DISAGREE)
        if header.namespace:
            self._set(copy, "namespace", header.namespace, header.name_rule or Rule.COPIES_DISAGREE)

    def _mend_call(self, item: Item, copy: Json, *, closing: bool) -> None:
        key = BY_CALL_TYPE[item.type].text_key
        if not (closing and item.checked):
            self._set(copy, key, "", Rule.ARGUMENTS_MISPLACED if copy.get(key) else Rule.FIELD_MISSING)
            return
        self._mend_arguments(copy, key, item.checked)
        if not (item.checked.freeform or (item.call and item.call.from_code)):
            self._set(copy, "status", "completed", Rule.FIELD_MISSING)

    def _mend_arguments(self, holder: Json, key: str, call: CheckedCall) -> None:
        if isinstance(holder.get(key), dict | list):
            self._set(holder, key, jsontext.dumps(holder[key]), Rule.ARGUMENTS_OBJECT)
        text = as_text(holder.get(key))
        if call.rules and (jsontext.agree(text, call.source) or not text):
            self._set(holder, key, call.arguments, call.rules[0])
        elif not jsontext.agree(text, call.arguments):
            self._set(holder, key, call.arguments, Rule.COPIES_DISAGREE)

    def _set(self, holder: Json, key: str, value: object, rule: Rule) -> None:
        self._changes.set(self._event, holder, key, value, rule)

"""The last edits to Responses events as they leave: ids, sequence numbers, and copies that agree."""

from collections.abc import Sequence

from ...core import Event, Ledger
from ...jsontext import Json, as_object, as_text
from ...rules import Rule
from ..parts import Kind
from .grammar import IN_PROGRESS
from .item import Item, Strand


class Writer:
    def __init__(self, ledger: Ledger) -> None:
        self.sequence = -1  # The last number that was sent.
        self._ledger = ledger
        self._upstream_sequence = -1

    def number(self, event: Event) -> None:
        """Numbers only have to rise, so a dropped event changes no other. A keep-alive may repeat one."""
        kind, number = as_text(event.data.get("type")), event.data.get("sequence_number")
        rose = type(number) is int and bool(event.raw) and number > self._upstream_sequence
        if event.raw and type(number) is int:
            self._upstream_sequence = number
        if type(number) is int and (number > self.sequence or kind == IN_PROGRESS):
            self.sequence = max(self.sequence, number + (0 if event.changed else len(event.run or ())))
        elif kind.startswith("response.") or number is not None:
            self.sequence = event.data["sequence_number"] = self.sequence + 1
            if event.raw:
                self._ledger.change(event, Rule.EVENTS_RENUMBERED if rose else Rule.SEQUENCE_NUMBER)

    def skip(self, count: int) -> None:
        self.sequence += count
        self._upstream_sequence += count if self._upstream_sequence >= 0 else 0

    def write_item_event(self, event: Event, item: Item) -> None:
        data, strand = event.data, event.place
        if strand or "item_id" in data:
            self._stamp(event, "item_id", item.id, Rule.ITEM_ID_UNSTABLE)
        if strand:
            self._write_text_event(event, item, strand)
        elif isinstance(data.get("item"), dict):
            item.reconcile(event, data["item"], self._ledger, closing=event is item.closing)
            item.sent_copy = data["item"]

    def write_output(self, ending: Event, items: Sequence[Item], listed: dict[Item, Json]) -> None:
        """List every item that was sent, in order, in the ending. `listed` has the upstream's own copies."""
        response = ending.data["response"]
        sent = sorted((item for item in items if item.index is not None), key=lambda item: item.index or 0)
        output = [listed.get(item) or (item.sent_copy if item.closing else item.whole()) or {} for item in sent]
        for item, copy in zip(sent, output, strict=True):
            item.reconcile(ending, copy, self._ledger, closing=True)
        if [*map(id, output)] != [*map(id, response["output"])]:
            response["output"] = output
            reasons = (item.dropped_by or (None if item in listed else item.made_by) for item in items)
            rule = next(filter(None, reasons), Rule.COPIES_DISAGREE)
            self._ledger.change(ending, rule if ending.raw else Rule.EVENT_MISSING)

    def _write_text_event(self, event: Event, item: Item, strand: Strand) -> None:
        data = event.data
        if strand.family.list_key:
            self._stamp(event, strand.family.index_key, strand.position, Rule.PART_INDEX_WRONG)
        if data["type"].endswith(".delta"):
            strand.sent.append(data["delta"])
            event.dropped = not data["delta"] and bool(event.piece and event.piece.rule)
        elif data["type"].endswith(".done") and item.kind is not Kind.OPAQUE:
            item.reconcile_text(event, as_object(data.get("part")) or data, strand, self._ledger)
            if item.call and "name" in data:
                self._stamp(event, "name", item.call.name, item.call.name_rule or Rule.COPIES_DISAGREE)

    def _stamp(self, event: Event, key: str, value: str | int, rule: Rule) -> None:
        given = event.data.get(key)
        if given != value:
            event.data[key] = value
            if event.raw:
                self._ledger.change(event, Rule.FIELD_MISSING if given is None else rule)

"""The last edits to Responses events as they leave: sequence numbers, ids, and copies that agree."""

from collections.abc import Sequence

from ...core import ChangeLog, Event
from ...jsontext import Json, as_count, as_object, as_text
from ...rules import Rule
from ..parts import PartKind
from .copies import CopyMender
from .grammar import IN_PROGRESS
from .item import Item, Strand


class EventStamper:
    def __init__(self, changes: ChangeLog) -> None:
        self.sequence = -1  # The last number that was sent.
        self._upstream_sequence = -1
        self._changes = changes

    def number(self, event: Event) -> None:
        """Numbers only have to rise, so a dropped event changes no other. A keep-alive may repeat one.

        An event that stands for a run has the number of the first, and takes one for each.
        """
        kind, number = as_text(event.data.get("type")), event.data.get("sequence_number")
        given, rose = as_count(number), False
        if given is not None and event.raw:
            rose, self._upstream_sequence = given > self._upstream_sequence, given + event.count - 1
        if given is not None and (given > self.sequence or kind == IN_PROGRESS):
            self.sequence = max(self.sequence, given + event.count - 1)
        elif kind.startswith("response.") or number is not None:
            event.data["sequence_number"] = self.sequence + 1
            self.sequence += event.count
            if event.raw:
                self._changes.edited(event, Rule.EVENTS_RENUMBERED if rose else Rule.SEQUENCE_NUMBER)

    def stamp_item_event(self, event: Event, item: Item, strand: Strand | None) -> None:
        data = event.data
        if strand or "item_id" in data:
            self._stamp(event, "item_id", item.id, Rule.ITEM_ID_UNSTABLE)
        if strand:
            self._stamp_text_event(event, item, strand)
        elif isinstance(data.get("item"), dict):
            CopyMender(event, self._changes).mend_item(item, data["item"], closing=event is item.closing)
            item.sent_copy = data["item"]

    def stamp_output(self, ending: Event, items: Sequence[Item], listed: dict[Item, Json]) -> None:
        """List every item that was sent, in order, in the ending. `listed` has the upstream's own copies."""
        response, mender = ending.data["response"], CopyMender(ending, self._changes)
        sent = sorted((item for item in items if item.index is not None), key=lambda item: item.index or 0)
        output = [listed.get(item) or (item.sent_copy if item.closing else item.whole()) or {} for item in sent]
        for item, copy in zip(sent, output, strict=True):
            mender.mend_item(item, copy, closing=True)
        if [*map(id, output)] != [*map(id, response["output"])]:
            response["output"] = output
            reasons = (item.dropped_by or (None if item in listed else item.made_by) for item in items)
            if ending.raw:
                self._changes.edited(ending, next(filter(None, reasons), Rule.COPIES_DISAGREE))

    def _stamp_text_event(self, event: Event, item: Item, strand: Strand) -> None:
        data = event.data
        if strand.family.list_key:
            self._stamp(event, strand.family.index_key, strand.position, Rule.PART_INDEX_WRONG)
        if data["type"].endswith(".delta"):
            strand.sent.append(data["delta"])
            event.dropped = not data["delta"] and bool(event.text_rule)
        elif data["type"].endswith(".done") and item.kind is not PartKind.OPAQUE:
            CopyMender(event, self._changes).mend_text(item, as_object(data.get("part")) or data, strand)
            if item.checked and "name" in data:
                header = item.checked.header
                self._stamp(event, "name", header.name, header.name_rule or Rule.COPIES_DISAGREE)

    def _stamp(self, event: Event, key: str, value: str | int, rule: Rule) -> None:
        given = event.data.get(key)
        if given != value:
            event.data[key] = value
            if event.raw:
                self._changes.edited(event, Rule.FIELD_MISSING if given is None else rule)

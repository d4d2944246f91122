"""Reads the entries of `tool_calls` in one choice, and leaves each call one header and then bare fragments."""

from collections.abc import Iterable
from dataclasses import dataclass

from ... import jsontext
from ...core import ChangeLog, ChoiceState, Event, ReceivedCall
from ...core.calls.router import Fragment
from ...jsontext import Json, as_count, as_object, as_text
from ...rules import Rule
from ..faults import damage

_OWN_KEYS = frozenset({"index", "id", "type", "function", "custom"})


@dataclass(slots=True)
class CallEntry:
    call: ReceivedCall
    delta: Json  # Its `tool_calls` holds the entry.
    fields: Json


@dataclass(slots=True)
class CallListing:
    """How a call stands in the stream."""

    header_event: Event
    header: Json  # Its first entry.
    index: int  # As the client gets it.
    slot: int | None  # As the upstream gave it.
    index_rule: Rule  # Why the two differ, if they do.
    extras: Json  # Signatures and other fields, from any of its entries.


class EntryReader:
    def __init__(self, state: ChoiceState, changes: ChangeLog) -> None:
        self.listings: dict[ReceivedCall, CallListing] = {}
        self.by_event: dict[Event, list[CallEntry]] = {}  # For the events that have not left.
        self._state, self._changes = state, changes
        self._slots: set[tuple[int, int | None]] = set()

    def among(self, events: Iterable[Event]) -> list[tuple[Event, CallEntry]]:
        return [(event, entry) for event in events for entry in self.by_event.get(event, ())]

    def extras(self, call: ReceivedCall | None) -> Json:
        return self.listings[call].extras if call in self.listings else {}

    def read(self, event: Event, delta: Json, fields: Json, choice_index: int) -> None:
        body, key = self._body(event, fields)
        slot, text = _slot_of(fields), self._text(event, body, key)
        place = None if slot is None else (choice_index, slot)
        call = self._state.router.route(Fragment(place, _filled(fields, "id"), _filled(body, "name"), text or ""))
        entry = CallEntry(call, delta, fields)
        self.by_event.setdefault(event, []).append(entry)
        if (listing := self.listings.get(call)) is None:
            call.freeform = key == "input"
            listing = self._open(event, entry, (choice_index, slot))
        elif len(fields) > 2 or len(body) > 1 or text is None or "index" not in fields:
            self._strip_header(event, entry, listing, body)
        self._mend_index(event, fields, listing, slot)
        if text is None:
            if key in body:
                self._changes.edited(event, Rule.BLANK_CONTINUATION)
            body[key] = ""
        self._state.add_arguments(call, event, body, key)

    def _body(self, event: Event, fields: Json) -> tuple[Json, str]:
        """The object that holds the name and the text, and the key of the text."""
        if "custom" in fields:
            if any(as_object(fields["custom"]).values()) or fields.get("type") == "custom":
                fields["custom"] = custom = as_object(fields["custom"])
                return custom, "input"
            if fields["custom"] is not None:
                self._changes.remove(event, fields, "custom", Rule.DELTA_PADDING)
        function = fields.get("function")
        if type(function) is not dict:
            if function:
                raise damage(function)
            function = fields["function"] = {key: fields.pop(key) for key in ("name", "arguments") if key in fields}
            self._changes.edited(event, Rule.CHUNK_SHAPE if function else Rule.BLANK_CONTINUATION)
        return function, "arguments"

    def _text(self, event: Event, body: Json, key: str) -> str | None:
        text = body.get(key)
        if text is None or type(text) is str:
            return text
        self._changes.set(event, body, key, serialised := jsontext.dumps(text), Rule.ARGUMENTS_OBJECT)
        return serialised

    def _open(self, event: Event, entry: CallEntry, place: tuple[int, int | None]) -> CallListing:
        rule = Rule.INDEX_REUSED if place in self._slots else Rule.INDEX_OFFSET
        self._slots.add(place)
        extras = {key: value for key, value in entry.fields.items() if key not in _OWN_KEYS}
        listing = self.listings[entry.call] = CallListing(
            event, entry.fields, len(self.listings), place[1], rule, extras
        )
        return listing

    def _mend_index(self, event: Event, fields: Json, listing: CallListing, slot: int | None) -> None:
        given = as_count(fields.get("index"))
        if given == listing.index:
            return
        fields["index"] = listing.index
        if slot not in (None, listing.slot):
            self._changes.edited(event, Rule.INDEX_DRIFT)
        else:
            self._changes.edited(event, Rule.INDEX_MISSING if given is None else listing.index_rule)

    def _strip_header(self, event: Event, entry: CallEntry, listing: CallListing, body: Json) -> None:
        """Take the id, type and name off a later fragment. A null id or name is harmless, and stays."""
        fields, header = entry.fields, listing.header
        header_body = as_object(header.get("custom" if entry.call.freeform else "function"))
        for holder, key, first in ((fields, "id", header), (fields, "type", header), (body, "name", header_body)):
            if holder.get(key) is not None:
                self._changes.remove(event, holder, key, _why_stripped(entry.call, key, holder[key], first.get(key)))
        self._changes.remove(event, fields, "type", Rule.TYPE_NULL)
        if not _OWN_KEYS.issuperset(fields):
            self._keep_extras(event, entry, listing)

    def _keep_extras(self, event: Event, entry: CallEntry, listing: CallListing) -> None:
        """Clients read a signature only from the header, and join one that comes twice."""
        for key in entry.fields.keys() - _OWN_KEYS:
            value = entry.fields[key]
            if value and listing.extras.get(key) == value:
                self._changes.remove(event, entry.fields, key, Rule.HEADER_REPEATED)
            elif value:
                listing.extras[key] = value


def _slot_of(fields: Json) -> int | None:
    index = fields.get("index")
    if isinstance(index, str) and index.isdecimal() and len(index) < 9:
        return int(index)
    return as_count(index)


def _filled(holder: Json, key: str) -> str:
    text = as_text(holder.get(key))
    return text.strip() and text


def _why_stripped(call: ReceivedCall, key: str, value: object, first_value: object) -> Rule:
    if not value:
        return Rule.BLANK_CONTINUATION
    if key == "id" and value != call.id:
        return Rule.ID_UNSTABLE
    if key == "name" and value != call.name and call.name_was_split:
        return Rule.NAME_MANGLED
    return Rule.HEADER_REPEATED if first_value else Rule.HEADER_LATE

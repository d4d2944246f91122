"""The entries of `tool_calls` in one choice: one header, then bare fragments, one call after another."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ... import jsontext
from ...core import Call, Event, Ledger, Turn
from ...jsontext import Json, as_count, as_object, as_text
from ...rules import Rule
from ..codec import DamagedError

_OWN_KEYS = frozenset({"index", "id", "type", "function", "custom"})


@dataclass(slots=True)
class Entry:
    """Where a fragment stands. An event's `owner` lists its entries."""

    call: Call
    delta: Json
    fields: Json


@dataclass(slots=True)
class _Listing:
    header_event: Event
    header: Json
    index: int
    slot: int | None
    index_rule: Rule
    extras: Json  # Signatures and other fields, from any of its entries.


class Entries:
    def __init__(self, turn: Turn, ledger: Ledger) -> None:
        self._turn, self._ledger = turn, ledger
        self._listings: dict[Call, _Listing] = {}
        self._slots: set[tuple[int, int | None]] = set()

    def among(self, events: Iterable[Event]) -> list[tuple[Event, Entry]]:
        """This choice's entries in `events`."""
        return [(event, entry) for event in events for entry in event.owner or () if entry.call in self._listings]

    def extras(self, call: Call) -> Json:
        return self._listings[call].extras if call in self._listings else {}

    def read(self, event: Event, delta: Json, fields: Json, choice_index: int) -> None:
        body, key = self._body(event, fields)
        slot = fields.get("index")
        if type(slot) is not int:
            slot = int(slot) if isinstance(slot, str) and slot.isdecimal() and len(slot) < 9 else None
        call_id, name, text = as_text(fields.get("id")), as_text(body.get("name")), body.get(key)
        if type(text) is not str and text is not None:
            text = body[key] = jsontext.dumps(text)
            self._ledger.change(event, Rule.ARGUMENTS_OBJECT)
        place = None if slot is None else (choice_index, slot)
        call = self._turn.roster.route(place, call_id.strip() and call_id, name.strip() and name, text or "")
        entry = Entry(call, delta, fields)
        event.owner = [*event.owner, entry] if event.owner else [entry]
        if (listing := self._listings.get(call)) is None:
            listing = self._open(event, entry, slot, choice_index, freeform=key == "input")
        elif len(fields) > 2 or len(body) > 1 or text is None or "index" not in fields:
            self._strip_header(event, entry, listing, body)
        if fields.get("index") != listing.index or type(fields["index"]) is not int:
            rule = Rule.INDEX_MISSING if as_count(fields.get("index")) is None else listing.index_rule
            fields["index"] = listing.index
            self._ledger.change(event, rule if slot in (None, listing.slot) else Rule.INDEX_DRIFT)
        if text is None:
            if key in body:
                self._ledger.change(event, Rule.BLANK_CONTINUATION)
            body[key] = ""
        if self._turn.add_arguments(call, event, body, key):
            self._write_header(call)

    def write(self, calls: Sequence[Call], held: Iterable[Event]) -> list[Json]:
        """Finish the checked `calls` in the `held` events. Returns the entries that need chunks of their own."""
        entries = self.among(held)
        for echo in self._turn.dropped:
            self._inherit_extras(echo, calls)
        in_place = self._in_place(calls, [entry for _, entry in entries])
        for event, entry in entries:
            if entry.call in in_place:
                self._ledger.set(event, entry.fields, "index", in_place[entry.call], Rule.INDEX_OFFSET)
            else:
                rules = entry.call.all_rules if entry.call.made else [Rule.DELTA_LAYOUT]
                self.remove(event, entry, self._turn.dropped.get(entry.call) or rules[0])
        for call in in_place:
            if not call.live:
                self._write_header(call)
        return [self._whole(call, index) for index, call in enumerate(calls) if call not in in_place]

    def remove(self, event: Event, entry: Entry, rule: Rule) -> None:
        others = [fields for fields in entry.delta.get("tool_calls", ()) if fields is not entry.fields]
        entry.delta["tool_calls"] = others
        if not others:
            del entry.delta["tool_calls"]
        self._ledger.change(event, rule)

    def _inherit_extras(self, echo: Call, calls: Sequence[Call]) -> None:
        """Keep a signature that came only with the repeat of a call."""
        twin = next((call for call in calls if call.id == echo.id and not call.live and not call.made), None)
        for key, value in self.extras(echo).items():
            if twin and value and not (listing := self._listings[twin]).extras.get(key):
                listing.extras[key] = value
                self._ledger.set(listing.header_event, listing.header, key, value, Rule.CALL_RESENT)

    def _in_place(self, calls: Sequence[Call], entries: list[Entry]) -> dict[Call, int]:
        """The leading calls whose entries already come one call after another, with their indexes."""
        indexes = {call: index for index, call in enumerate(calls)}
        limit = next((index for call, index in indexes.items() if call.made), len(calls))
        seen: list[int] = []
        for index in (indexes[entry.call] for entry in entries if entry.call in indexes):
            while seen and seen[-1] > index:
                limit = min(limit, seen.pop())
            seen.append(index)
        return {call: index for call, index in indexes.items() if index < limit}

    def _body(self, event: Event, fields: Json) -> tuple[Json, str]:
        """The object that holds the name and the text, and the key of the text."""
        if "custom" in fields:
            if any(as_object(fields["custom"]).values()) or fields.get("type") == "custom":
                fields["custom"] = custom = as_object(fields["custom"])
                return custom, "input"
            if fields["custom"] is not None:
                self._ledger.remove(event, fields, "custom", Rule.DELTA_PADDING)
        function = fields.get("function")
        if type(function) is not dict:
            if function:
                raise DamagedError(function)
            function = fields["function"] = {key: fields.pop(key) for key in ("name", "arguments") if key in fields}
            self._ledger.change(event, Rule.CHUNK_SHAPE if function else Rule.BLANK_CONTINUATION)
        return function, "arguments"

    def _open(self, event: Event, entry: Entry, slot: int | None, choice_index: int, *, freeform: bool) -> _Listing:
        entry.call.freeform = freeform
        rule = Rule.INDEX_REUSED if (choice_index, slot) in self._slots else Rule.INDEX_OFFSET
        self._slots.add((choice_index, slot))
        extras = {key: value for key, value in entry.fields.items() if key not in _OWN_KEYS}
        listing = self._listings[entry.call] = _Listing(event, entry.fields, len(self._listings), slot, rule, extras)
        return listing

    def _strip_header(self, event: Event, entry: Entry, listing: _Listing, body: Json) -> None:
        """Take the id, type and name off a later fragment. A null id or name is harmless, and stays."""
        call, fields, header = entry.call, entry.fields, listing.header
        header_body = as_object(header.get("custom" if call.freeform else "function"))
        for holder, field, first in ((fields, "id", header), (fields, "type", header), (body, "name", header_body)):
            if (value := holder.get(field)) is None:
                if field == "type":
                    self._ledger.remove(event, holder, field, Rule.TYPE_NULL)
                continue
            if not value:
                rule = Rule.BLANK_CONTINUATION
            elif field == "id" and value != call.id:
                rule = Rule.ID_UNSTABLE
            elif field == "name" and value != call.name and call.name_rule:
                rule = call.name_rule
            else:
                rule = Rule.HEADER_REPEATED if first.get(field) else Rule.HEADER_LATE
            self._ledger.remove(event, holder, field, rule)
        if not _OWN_KEYS.issuperset(fields):
            self._keep_extras(event, entry, listing)

    def _keep_extras(self, event: Event, entry: Entry, listing: _Listing) -> None:
        """Clients read a signature only from the header, and join one that comes twice."""
        for key in entry.fields.keys() - _OWN_KEYS:
            value = entry.fields[key]
            if value and listing.extras.get(key) == value:
                self._ledger.remove(event, entry.fields, key, Rule.HEADER_REPEATED)
            elif value:
                listing.extras[key] = value

    def _write_header(self, call: Call) -> None:
        listing = self._listings[call]
        event, fields, kind = listing.header_event, listing.header, "custom" if call.freeform else "function"
        self._ledger.set(event, fields, "id", call.id, call.id_rule or Rule.HEADER_LATE)
        self._ledger.set(event, fields, "type", kind, Rule.TYPE_MISSING)
        self._ledger.set(event, fields[kind], "name", call.name, call.name_rule or Rule.HEADER_LATE)

    def _whole(self, call: Call, index: int) -> Json:
        kind, key = ("custom", "input") if call.freeform else ("function", "arguments")
        body = {"name": call.name, key: call.arguments}
        return {"index": index, "id": call.id, "type": kind, kind: body, **self.extras(call)}

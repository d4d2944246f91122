"""Finishes the entries of `tool_calls` in one choice, so that the checked calls come one after another."""

from collections.abc import Sequence

from ...core import CheckedCall, Event, Outcome, ReceivedCall, Workspace
from ...jsontext import Json
from ...rules import Rule
from .entries import CallEntry, EntryReader


class EntryWriter:
    def __init__(self, entries: EntryReader, workspace: Workspace) -> None:
        self._entries, self._changes, self._queue = entries, workspace.changes, workspace.queue

    def prepare(self, event: Event) -> None:
        """Give each call that opens in the event its id, type and name."""
        for entry in self._entries.by_event.pop(event, ()):
            header, fields = entry.call.header, entry.fields
            if header and fields is self._entries.listings[entry.call].header:
                kind = "custom" if entry.call.freeform else "function"
                self._changes.set(event, fields, "id", header.id, header.id_rule or Rule.HEADER_LATE)
                self._changes.set(event, fields, "type", kind, Rule.TYPE_MISSING)
                self._changes.set(event, fields[kind], "name", header.name, header.name_rule or Rule.HEADER_LATE)

    def write(self, outcome: Outcome) -> list[tuple[Json, list[Rule]]]:
        """Settle the held entries. Returns those that need chunks of their own, each with the reasons."""
        held, checked = self._entries.among(self._queue), {call.received: call for call in outcome.calls}
        for echo in outcome.dropped:
            self._inherit_extras(echo, outcome.calls)
        in_place = _in_place(outcome.calls, [entry.call for _, entry in held])
        for event, entry in held:
            if entry.call in in_place:
                self._changes.set(event, entry.fields, "index", in_place[entry.call], Rule.INDEX_OFFSET)
            elif entry.call in outcome.dropped:
                self._remove(event, entry, outcome.dropped[entry.call])
            else:
                call = checked[entry.call]
                self._remove(event, entry, call.all_rules[0] if call.made else Rule.DELTA_LAYOUT)
        moved = list(enumerate(outcome.calls))[len(in_place) :]
        return [(self._whole(call, index), call.all_rules or [Rule.DELTA_LAYOUT]) for index, call in moved]

    def remove_all(self, rule: Rule) -> None:
        for event, entry in self._entries.among(self._queue):
            self._remove(event, entry, rule)

    def _remove(self, event: Event, entry: CallEntry, rule: Rule) -> None:
        if others := [fields for fields in entry.delta["tool_calls"] if fields is not entry.fields]:
            entry.delta["tool_calls"] = others
        else:
            del entry.delta["tool_calls"]
        self._entries.by_event[event] = [other for other in self._entries.by_event[event] if other is not entry]
        self._queue.untie(event, entry.call)
        self._changes.edited(event, rule)

    def _inherit_extras(self, echo: ReceivedCall, calls: Sequence[CheckedCall]) -> None:
        """Keep a signature that came only with the repeat of a call."""
        twins = (call.received for call in calls if call.header.id == echo.id and not call.made)
        if twin := next((call for call in twins if call and not call.live), None):
            listing = self._entries.listings[twin]
            for key, value in self._entries.extras(echo).items():
                if value and not listing.extras.get(key):
                    listing.extras[key] = value
                    self._changes.set(listing.header_event, listing.header, key, value, Rule.CALL_RESENT)

    def _whole(self, call: CheckedCall, index: int) -> Json:
        return {"index": index, **whole_entry(call), **self._entries.extras(call.received)}


def whole_entry(call: CheckedCall) -> Json:
    kind, key = ("custom", "input") if call.freeform else ("function", "arguments")
    return {"id": call.header.id, "type": kind, kind: {"name": call.header.name, key: call.arguments}}


def _in_place(calls: Sequence[CheckedCall], order: list[ReceivedCall]) -> dict[ReceivedCall | None, int]:
    """The leading calls that can stay in their events, with their indexes. `order` has the call of each held entry.

    A call cannot stay if it was made, or if an entry of an earlier call follows one of its own; and
    then no later call can either.
    """
    indexes = {call.received: index for index, call in enumerate(calls) if call.received}
    limit = next((index for index, call in enumerate(calls) if call.made), len(calls))
    seen: list[int] = []
    for index in (indexes[call] for call in order if call in indexes):
        while seen and seen[-1] > index:
            limit = min(limit, seen.pop())
        seen.append(index)
    return {call: index for call, index in indexes.items() if index < limit}

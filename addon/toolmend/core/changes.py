"""The log of what was found and changed. Every edit goes through it, which gives each one a named rule."""

from collections.abc import Collection
from typing import Any

from ..findings import EventRanges, Finding
from ..jsontext import Json
from ..rules import Rule
from .events import Event

_DETAILS_PER_RULE = 8
_DETAIL_LENGTH = 240


class ChangeLog:
    def __init__(self, disabled: Collection[Rule] = ()) -> None:
        self.now = 0  # The number of the event being read.
        self.origins = EventRanges()  # For each event that was sent, the upstream event that caused it.
        self.muted: Collection[Rule] = ()
        self.has_changes = False
        self._disabled = disabled
        self._found: dict[Rule, dict[str, EventRanges]] = {}

    @property
    def findings(self) -> list[Finding]:
        return [
            Finding(rule, detail, events, self.origins)
            for rule, details in self._found.items()
            for detail, events in details.items()
        ]

    def has(self, rule: Rule) -> bool:
        return rule in self._found

    def allows(self, rule: Rule) -> bool:
        """Ask just before applying an interpreted rule. If it is turned off, that is a finding too."""
        if rule in self._disabled:
            self.note(Rule.RULE_DISABLED, str(rule))
            return False
        return True

    def note(self, rule: Rule, detail: str = "", event: Event | None = None) -> None:
        """Record a finding about `event`, or else about the one being read."""
        if rule in self.muted:
            return
        details = self._found.setdefault(rule, {})
        if (events := details.get(detail)) is None:
            detail = detail[:_DETAIL_LENGTH] if len(details) < _DETAILS_PER_RULE else ""
            events = details.setdefault(detail, EventRanges())
        if event is None:
            events.add(self.now)
        else:
            events.add(event.number, event.count)

    def edited(self, event: Event, rule: Rule) -> None:
        """Record an edit that the caller has made to the event's JSON."""
        event.changed = True
        self.has_changes = self.has_changes or rule not in self.muted
        self.note(rule, "", event)

    def set(self, event: Event, holder: Json, key: str, value: Any, rule: Rule) -> None:
        if key not in holder or holder[key] != value:
            holder[key] = value
            self.edited(event, rule)

    def remove(self, event: Event, holder: Json, key: str, rule: Rule) -> None:
        if key in holder:
            del holder[key]
            self.edited(event, rule)

    def drop(self, event: Event, rule: Rule) -> None:
        event.dropped = True
        self.edited(event, rule)

    def make(self, data: Json, *rules: Rule, cause: Event | None = None) -> Event:
        event = Event(self.now if cause is None else cause.number, data, changed=True)
        for rule in rules:
            self.edited(event, rule)
        return event

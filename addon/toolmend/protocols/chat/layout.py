"""Splits a chunk into several, where clients would read only a part of it."""

from ...core import ChangeLog, Event
from ...jsontext import Json, as_text
from ...rules import Rule


def split_choices(event: Event, changes: ChangeLog) -> list[Event]:
    """One chunk for each choice. The last stays in `event`, and keeps the usage."""
    *leading, last = event.data["choices"]
    events = [_sibling(event, choice, changes, Rule.CHOICES_SPLIT) for choice in leading]
    changes.set(event, event.data, "choices", [last], Rule.CHOICES_SPLIT)
    return [*events, event]


def is_crowded(delta: Json) -> bool:
    """Whether a delta with calls also has text, or may hold one call twice."""
    entries = delta["tool_calls"]
    return bool(delta.get("content")) or (len(entries) > 1 and not _are_distinct(entries))


def split_delta(event: Event, choice: Json, changes: ChangeLog) -> list[Event]:
    """One chunk for the text and one for each call entry. The last stays in `event`, with the finish."""
    delta = choice["delta"]
    deltas = [{"tool_calls": [entry]} for entry in delta.pop("tool_calls")]
    if delta.get("content"):
        deltas.insert(0, delta)
    else:
        deltas[0] = delta | deltas[0]
    choice["delta"] = deltas.pop()
    changes.edited(event, Rule.DELTA_LAYOUT)
    leading = ({"index": choice["index"], "delta": delta, "finish_reason": None} for delta in deltas)
    return [*(_sibling(event, choice, changes, Rule.DELTA_LAYOUT) for choice in leading), event]


def _are_distinct(entries: list[Json]) -> bool:
    """Whether each entry surely belongs to another call: all but the first open one, under an id of its own."""
    ids = {as_text(entry.get("id")) for entry in entries}
    indexes = {repr(entry.get("index")) for entry in entries}
    named = all(isinstance(entry.get("function"), dict) and entry["function"].get("name") for entry in entries[1:])
    return named and len(ids) == len(indexes) == len(entries)


def _sibling(event: Event, choice: Json, changes: ChangeLog, rule: Rule) -> Event:
    chunk = {key: value for key, value in event.data.items() if key != "usage"}
    return changes.make(chunk | {"choices": [choice]}, rule)

"""The deltas with which other content continues a chat reply."""

from collections.abc import Iterator, Sequence

from ...core import Continuation
from ...jsontext import Json, as_count, as_object, as_objects, as_text
from .entry_writer import whole_entry


def continuing_deltas(continuation: Continuation, details_sent: Sequence[Json]) -> Iterator[Json]:
    """Reasoning and whatever is not known, then the text, then each call: some clients lose a part of a mixed delta."""
    choices = as_objects(continuation.document.get("choices"))
    message = as_object(choices[0].get("message")) if choices else {}
    if details_sent and (details := as_objects(message.get("reasoning_details"))):
        message = message | {"reasoning_details": _numbered_after(details_sent, details)}
    if rest := {key: value for key, value in message.items() if value and key not in ("role", "content", "tool_calls")}:
        yield rest
    if text := continuation.unsaid(as_text(message.get("content"))):
        yield {"content": text}
    entries = [*as_objects(message.get("tool_calls")), *map(whole_entry, continuation.calls)]
    for index, entry in enumerate(entries):
        yield {"tool_calls": [{"index": index, **entry}]}


def _numbered_after(earlier: Sequence[Json], details: Sequence[Json]) -> list[Json]:
    """Clients join the items that share an index, which would put two texts under one signature."""
    first = 1 + max(as_count(item.get("index")) or 0 for item in earlier)
    return [item | {"index": index} for index, item in enumerate(details, first)]

"""The deltas with which other content continues a chat reply."""

from collections.abc import Iterator

from ...core import Continuation
from ...jsontext import Json, as_object, as_objects, as_text
from .entry_writer import whole_entry


def continuing_deltas(continuation: Continuation) -> Iterator[Json]:
    """Reasoning and whatever is not known, then the text, then each call: some clients lose a part of a mixed delta."""
    choices = as_objects(continuation.document.get("choices"))
    message = as_object(choices[0].get("message")) if choices else {}
    if rest := {key: value for key, value in message.items() if value and key not in ("role", "content", "tool_calls")}:
        yield rest
    if text := continuation.unsaid(as_text(message.get("content"))):
        yield {"content": text}
    entries = [*as_objects(message.get("tool_calls")), *map(whole_entry, continuation.calls)]
    for index, entry in enumerate(entries):
        yield {"tool_calls": [{"index": index, **entry}]}

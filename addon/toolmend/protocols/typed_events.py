"""Events that say what they are in a `type` and in an `event:` line, as in Messages and Responses."""

from ..core import ChangeLog, Event, Workspace
from ..jsontext import Json, as_text
from ..rules import Rule


def type_of(event: Event, changes: ChangeLog) -> str:
    """The event's type, once its line and its `type` agree. The official SDKs skip events without the line."""
    kind = event.data.get("type")
    if type(kind) is str and kind.encode(errors="replace") == event.name:
        return kind
    named = (event.name or b"").decode(errors="replace")
    kind = as_text(kind) or named or ("error" if event.data.get("error") else "")
    if kind and kind.isprintable():
        changes.set(event, event.data, "type", kind, Rule.FIELD_MISSING)
        if kind != named:
            event.name = kind.encode()
            changes.edited(event, Rule.SSE_FRAMING)
    return kind


def make(changes: ChangeLog, data: Json, *rules: Rule) -> Event:
    event = changes.make(data, *rules)
    event.name = data["type"].encode()
    return event


def read_late(event: Event, workspace: Workspace, *, own: tuple[str, ...], closing: tuple[str, ...]) -> None:
    """Drop an event that follows the ending if its type is `closing`, or starts with one of the reply's `own`."""
    kind = as_text(event.data.get("type"))
    if kind in closing:
        workspace.changes.drop(event, Rule.EVENT_REPEATED)
    elif kind.startswith(own) or not kind:
        workspace.changes.drop(event, Rule.DATA_AFTER_END)
    else:
        type_of(event, workspace.changes)
        workspace.queue.send(event)

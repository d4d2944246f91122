"""The ways in which chat servers report a failure under status 200, and the one way in which it is passed on."""

from ...core import ChangeLog, Event, Failure
from ...jsontext import Json, as_object, as_objects, as_text
from ...rules import Rule
from ..errors import chat_error_event
from ..finishes import FAILURES


def is_error(chunk: Json) -> bool:
    """Whether a chunk with no choices reports an error."""
    if chunk.get("error") or "error" in (chunk.get("object"), chunk.get("type")):
        return True
    explained = isinstance(chunk.get("message") or chunk.get("msg"), str)
    coded = (chunk.get("code") and explained) or as_object(chunk.get("base_resp")).get("status_code")
    return bool(coded or chunk.get("detail"))


def take_error(event: Event, changes: ChangeLog) -> Json | None:
    """Take an error or a failure finish out of a chunk that has choices, and return it as a bare error."""
    chunk = event.data
    choices = as_objects(chunk["choices"])
    error = next(filter(None, (holder.get("error") for holder in (chunk, *choices))), None)
    labels = (as_text(fields.get("finish_reason")) for fields in choices)
    error = error or next(
        (f"The upstream finished with {label!r}." for label in labels if label.lower().rpartition(": ")[2] in FAILURES),
        None,
    )
    if not error:
        changes.remove(event, chunk, "error", Rule.DELTA_PADDING)
        return None
    for holder in (chunk, *choices):
        holder.pop("error", None)
    for fields in choices:
        fields["finish_reason"] = None
    changes.edited(event, Rule.MID_STREAM_ERROR)
    return {"error": error}


def error_event(failure: Failure, changes: ChangeLog) -> Event:
    """The upstream's own fields stay: clients recover by its type and code."""
    cause, error = failure.cause, chat_error_event(failure)
    if cause and cause.data == error and not cause.name and not cause.changed:
        return cause
    return changes.make(error, failure.rule)

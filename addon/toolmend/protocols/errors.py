"""The error endings: how each protocol spells toolmend's own, and how an upstream's is read."""

from ..core import Failure, ReplyError
from ..jsontext import Json, as_object
from ..rules import Rule
from .model import argument_text

_EXCERPT = 120


def damage(remains: object) -> ReplyError:
    """An event, or a part of one that may hold text or arguments, cannot be read."""
    excerpt = argument_text(remains)[:_EXCERPT]
    return ReplyError(Rule.DAMAGED_EVENT, f"The upstream sent an event that cannot be read: {excerpt!r}")


def error_message(event: Json) -> str:
    """The message of an event or document that reports an error, in any of the spellings in use."""
    error = event.get("error") or as_object(event.get("base_resp")) or event
    if isinstance(error, dict):
        error = error.get("message") or error.get("msg") or error.get("status_msg") or error.get("detail") or error
    return argument_text(error)


def chat_error(failure: Failure) -> Json:
    return {"error": {"message": failure.message, "type": "upstream_error", "param": None, "code": failure.code}}


def messages_error(failure: Failure) -> Json:
    return {"type": "error", "error": {"type": "api_error", "message": failure.message}}


def responses_error(failure: Failure) -> Json:
    return {"type": "error", **chat_error(failure)}


def failed_response_error(failure: Failure) -> Json:
    """The `error` of a `response.failed` event."""
    return {"code": failure.code, "message": failure.message}

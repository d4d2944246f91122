"""How each protocol spells the error ending. An upstream's own error keeps its type, its code and its message."""

from ..core import Failure
from ..jsontext import Json, as_object


def chat_error(failure: Failure) -> Json:
    own = _own_fields(failure)
    ours = {"message": failure.message, "type": "upstream_error", "param": None, "code": failure.code}
    return {"error": (own if "message" in own else ours | own) | {"message": failure.message}}


def messages_error(failure: Failure) -> Json:
    return {"type": "error", "error": {"type": "api_error"} | _own_fields(failure) | {"message": failure.message}}


def responses_error(failure: Failure) -> Json:
    return {"type": "error", **chat_error(failure)}


def failed_response_error(failure: Failure) -> Json:
    """The `error` of a `response.failed` event."""
    return {"code": _own_fields(failure).get("code") or failure.code, "message": failure.message}


def ollama_error(failure: Failure) -> Json:
    return {"error": failure.message}


def _own_fields(failure: Failure) -> Json:
    """The fields of the upstream's error, whether they stand in an `error` or in the event itself."""
    event = failure.cause.data if failure.cause else {}
    holder = as_object(event.get("response")) or event
    if holder.get("error"):
        return as_object(holder["error"])
    return {key: holder[key] for key in ("type", "code", "param") if holder.get(key) not in (None, "error")}

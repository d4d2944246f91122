"""How each protocol spells the error ending. An upstream's own error keeps its type, its code and its message.

Agents decide by an error's type and words whether to send their request again, so toolmend's own errors come in
two spellings, which docs/retries.md sets against what each agent does.
"""

from ..core import Failure
from ..jsontext import Json, as_object
from ..rules import Rule

_UPSTREAMS_OWN = frozenset({Rule.MID_STREAM_ERROR, Rule.PARSER_FAILED})
_WOULD_RECUR = frozenset({Rule.LIMIT_EXCEEDED})
_PASSING = "Server error: {} Please retry your request."
_FINAL = "{} 3 tries in a row have failed, so toolmend has stopped asking."


def chat_error(failure: Failure) -> Json:
    own = _own_fields(failure)
    kind = _type_of(failure, passing="server_error", other="upstream_error")
    ours = {"message": "", "type": kind, "param": None, "code": failure.code}
    return {"error": (own if "message" in own else ours | own) | {"message": _message(failure)}}


def chat_error_event(failure: Failure) -> Json:
    """An event has no status, so servers put one in the code. Qwen Code retries after text only for this one."""
    error = chat_error(failure)["error"]
    return {"error": error | {"code": "503"} if _is_passing(failure) else error}


def messages_error(failure: Failure) -> Json:
    kind = _type_of(failure, passing="overloaded_error", other="api_error")
    return {"type": "error", "error": {"type": kind} | _own_fields(failure) | {"message": _message(failure)}}


def responses_error(failure: Failure) -> Json:
    return {"type": "error", **chat_error(failure)}


def failed_response_error(failure: Failure) -> Json:
    """The `error` of a `response.failed` event. Codex retries any code but a few."""
    code = "invalid_prompt" if failure.is_final else failure.code
    return {"code": _own_fields(failure).get("code") or code, "message": _message(failure)}


def ollama_error(failure: Failure) -> Json:
    return {"error": _message(failure)}


def _is_passing(failure: Failure) -> bool:
    """Whether it is toolmend's own error, and the same request may well succeed next time."""
    return not failure.is_final and failure.rule not in _UPSTREAMS_OWN | _WOULD_RECUR


def _type_of(failure: Failure, *, passing: str, other: str) -> str:
    if failure.is_final:
        return "invalid_request_error"
    return passing if _is_passing(failure) else other


def _message(failure: Failure) -> str:
    if failure.rule in _UPSTREAMS_OWN:
        return failure.message
    return (_FINAL if failure.is_final else _PASSING if _is_passing(failure) else "{}").format(failure.message)


def _own_fields(failure: Failure) -> Json:
    """The fields of the upstream's error, whether they stand in an `error` or in the event itself."""
    event = failure.cause.data if failure.cause else {}
    holder = as_object(event.get("response")) or event
    if holder.get("error"):
        return as_object(holder["error"])
    return {key: holder[key] for key in ("type", "code", "param") if holder.get(key) not in (None, "error")}

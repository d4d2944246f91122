"""Reads what an upstream says, or shows, has gone wrong."""

import re
from collections.abc import Iterator
from itertools import islice

from ..core import Event, Failure, ReplyError
from ..jsontext import Json
from ..rules import Rule
from ..wire import body
from .model import argument_text, error_message

_EXCERPT = 120
_MOST_QUOTES = 64
_PARSER_STATUSES = (400, 422, 500, 502)  # Servers do not agree on whose fault it is.
# Not "invalid tool call arguments" and the like: those are about a call in the request's history.
_PARSER_FAILED = re.compile(
    r"tool_use_failed|output_parse_failed|failed to call a function|tool call validation failed|error parsing tool call"
    r"|xml syntax error|failed to parse input at pos|does not match the expected .{0,40}format|\A(?:unexpected )?EOF\Z"
    r"|malformed.(?:function|tool).call|(?:tool|function).call.pars(?:e|er|ing) (?:error|fail)",
    re.IGNORECASE,
)


def damage(remains: object) -> ReplyError:
    """An event, or a part of one that may hold text or arguments, cannot be read."""
    excerpt = argument_text(remains)[:_EXCERPT]
    return ReplyError(Rule.DAMAGED_EVENT, f"The upstream sent an event that cannot be read: {excerpt!r}")


def reported(error: Json, cause: Event | None) -> Failure:
    """The failure for an error that the upstream reports. Its parser's may quote what the model wrote."""
    message = error_message(error)
    texts = list(islice(_texts_in(error.get("error") or error), _MOST_QUOTES))
    if any(_PARSER_FAILED.search(text, 0, 2000) for text in texts):
        return Failure(Rule.PARSER_FAILED, message, cause, quotes=texts)
    return Failure(Rule.MID_STREAM_ERROR, message, cause)


def parser_failure(status: int, data: bytes) -> Failure | None:
    """The failure, if a reply with this status says that the server could not read its model's call."""
    if status not in _PARSER_STATUSES:
        return None
    error = body.readable_object(data.strip().strip(b"[]"))  # Gemini puts a list round it.
    failure = reported(error or {"error": data.decode(errors="replace")}, None)
    return failure if failure.rule is Rule.PARSER_FAILED else None


def _texts_in(value: object) -> Iterator[str]:
    """Every text in an error, and in the errors that gateways have wrapped in it as JSON."""
    if isinstance(value, str):
        wrapped = body.readable_object(value.encode(errors="replace")) if '"error"' in value[:40] else None
        yield from _texts_in(wrapped) if wrapped else [value]
    elif isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(member)

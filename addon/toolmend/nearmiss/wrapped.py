"""Takes calls out of the name or the arguments of another."""

import re
from dataclasses import dataclass
from typing import Any

from .. import jsontext, limits
from ..context import RequestContext, Tool
from ..jsontext import Json
from ..spelling import fold
from .keys import meant_key
from .names import resolve_name
from .values import mended

NAME_KEYS = ("name", "tool_name", "tool", "function_name", "recipient_name")
ARGUMENT_KEYS = ("arguments", "parameters", "args", "input")
LABEL_KEYS = ("type", "id", "index", "tool_call_id")  # They say nothing of what a call does.

_MEANS_ONLY_A_CALL = re.compile(r"(?:multi|parallel|batch|invoke|tool|function|call|use|s)+")


@dataclass(frozen=True, slots=True)
class InnerCall:
    tool: Tool
    arguments: Json  # As they were given. They are still to be repaired like any others.


def is_wrapper_name(name: str) -> bool:
    """Any other name may be a real tool that the request does not list, such as one that runs calls elsewhere."""
    return _MEANS_ONLY_A_CALL.fullmatch(fold(name)) is not None


def unwrap_call(name: str, arguments: str, context: RequestContext) -> list[InnerCall]:
    """The calls that this one only wraps. Empty unless each names a permitted tool, and nothing would be lost."""
    members = jsontext.object_in(arguments.strip() or "{}")
    if members is None:
        return []
    if match := resolve_name(name, context):
        calls = [_call_to_itself(match.tool, members, context)]
    elif (in_name := jsontext.object_in(name)) is not None:
        call = _inner_call(in_name, context)
        calls = [call] if call and (not members or jsontext.same(members, call.arguments)) else []
    elif is_wrapper_name(name):
        listed = _listed_calls(members)
        limits.check_calls(len(listed))
        calls = [_inner_call(jsontext.as_object(one), context) for one in listed]
    else:
        return []
    permitted = [call for call in calls if call and context.permits(call.tool)]
    return permitted if len(permitted) == len(calls) else []


def _listed_calls(members: Json) -> list[Any]:
    match list(members.values()):
        case [list(calls)]:
            return calls
    return [members]


def _call_to_itself(tool: Tool, members: Json, context: RequestContext) -> InnerCall | None:
    """`bash` with `{"arguments": {"command": "ls"}}`, where only the inner object can be meant for the tool."""
    schema = tool.schema
    if schema.invites_other_keys or any(meant_key(key, schema) in schema.keys for key in members):
        return None
    is_named = any(key in members for key in NAME_KEYS)
    call = _inner_call(members if is_named else {"name": tool.name, **members}, context)
    if call is None or call.tool is not tool:
        return None
    inner = mended(call.arguments, schema)
    return call if schema.fits(inner) and not schema.keys.isdisjoint(inner) else None


def _inner_call(members: Json, context: RequestContext) -> InnerCall | None:
    """Read an object that holds a name and arguments. Any other member must only repeat an argument."""
    if isinstance(members.get("function"), dict):
        members = {key: value for key, value in members.items() if key != "function"} | members["function"]
    names = [members[key] for key in NAME_KEYS if key in members]
    given = [members[key] for key in ARGUMENT_KEYS if key in members]
    if len(names) != 1 or len(given) != 1:
        return None
    match = resolve_name(jsontext.as_text(names[0]), context)
    arguments = jsontext.object_in(given[0]) if isinstance(given[0], str) else given[0]
    if match is None or not isinstance(arguments, dict):
        return None
    others = members.keys() - {*NAME_KEYS, *ARGUMENT_KEYS, *LABEL_KEYS}
    repeats = all(key in arguments and jsontext.same(members[key], arguments[key]) for key in others)
    return InnerCall(match.tool, arguments) if repeats else None

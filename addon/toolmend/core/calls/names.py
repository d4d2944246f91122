"""Finds the offered tool that a call names. Only an exact match counts: there is no guessing."""

import re

from ...context import RequestContext, Tool
from ...rules import Rule
from ..changes import ChangeLog
from .received import CallHeader, ReceivedCall

_WRAPPED = re.compile(r"\s*(?:(?:functions?|tools?|default_api)[./:])?([^\s<]+?)(?::\d+)?\s*(?:<[|｜].*)?", re.DOTALL)
_LONGEST = 512


def resolve_header(call: ReceivedCall, context: RequestContext, changes: ChangeLog) -> tuple[CallHeader, Tool | None]:
    """The name that the client is to get, and the offered tool of that name, if there is one."""
    header = CallHeader(
        call.id, call.name, call.namespace, name_rule=Rule.NAME_MANGLED if call.name_was_split else None
    )
    if call.from_code:
        return header, None
    tool = context.find(call.name, call.namespace) or find_mangled(call.name, call.namespace, context)
    if tool is None or (tool.name, tool.namespace) == (call.name, call.namespace):
        return header, tool
    if not changes.allows(Rule.NAME_MANGLED):
        return header, None
    return CallHeader(call.id, tool.name, tool.namespace, name_rule=Rule.NAME_MANGLED), tool


def find_mangled(name: str, namespace: str, context: RequestContext) -> Tool | None:
    """The tool behind a prefix, a call counter or leaked tokens, or behind its own name said twice."""
    if len(name) > _LONGEST:
        return None
    unwrapped = _WRAPPED.fullmatch(name)
    unit = name[: (name + name).find(name, 1)]
    return context.find(unwrapped[1] if unwrapped else unit, namespace) or context.find(unit, namespace)

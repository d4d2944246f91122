"""Settles the name of a native call."""

from ...context import RequestContext, Tool
from ...nearmiss import resolve_name
from ...rules import Rule
from ..changes import ChangeLog
from .received import CallHeader, ReceivedCall


def resolve_header(call: ReceivedCall, context: RequestContext, changes: ChangeLog) -> tuple[CallHeader, Tool | None]:
    """The name that the client is to get, and the offered tool of that name, if there is one."""
    header = CallHeader(
        call.id, call.name, call.namespace, name_rule=Rule.NAME_MANGLED if call.name_was_split else None
    )
    match = None if call.from_code else resolve_name(call.name, context, call.namespace)
    if match is None or (match.rule and not changes.allows(match.rule)):
        return header, None
    if match.rule:
        header = CallHeader(call.id, match.tool.name, match.tool.namespace, name_rule=match.rule, detail=match.detail)
    return header, match.tool

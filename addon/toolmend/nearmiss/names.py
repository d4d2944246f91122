"""Finds the offered tool that a name stands for."""

import re
from dataclasses import dataclass

from ..context import RequestContext, Tool
from ..rules import Rule
from ..spelling import fold

_LONGEST = 512
_DECORATED = re.compile(
    r"""\s* (?:<[^<>=]+>\s*)* (?:<?function=)?   # What is left of the markup before it,
        (?:(?:functions?|tools?|default_api)[./:])?
        (?P<name>[^\s<>"(]+?) (?::\d+)?          # a count of calls,
        (?:"?>|\(\))? \s*
        (?:<[|｜].* | (?:</?[\w:]+>\s*)*)         # and special tokens, or tags with nothing between them.
    """,
    re.DOTALL | re.VERBOSE,
)
_MCP = re.compile(r"\Amcp[_.:/-]+", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class NameMatch:
    tool: Tool
    rule: Rule | None = None  # None if the name is the tool's own.
    detail: str = ""  # The old and the new name, for the finding.


def resolve_name(name: str, context: RequestContext, namespace: str = "") -> NameMatch | None:
    """The one tool that `name` can mean. An exact name wins, then one with debris round it, then a respelt one."""
    if tool := context.find(name, namespace):
        if name in context.aliases:
            return _match(name, tool, Rule.TOOL_RESTORED)
        is_own = (tool.name, tool.namespace) == (name, namespace)
        return NameMatch(tool) if is_own else _match(name, tool, Rule.NAME_MANGLED)
    if len(name) > _LONGEST:
        return None
    decorated = _DECORATED.fullmatch(name)
    bare = decorated["name"] if decorated else name
    if tool := context.find(bare, namespace) or context.find(_repeated_unit(name), namespace):
        return _match(name, tool, Rule.NAME_MANGLED)
    tools = _respelt(name, namespace, context) | _respelt(bare, namespace, context)
    return _match(name, tools.pop(), Rule.NAME_NEAR_MISS) if len(tools) == 1 else None


def _respelt(name: str, namespace: str, context: RequestContext) -> set[Tool]:
    """A server's name may be left out, but never ignored: `mcp__remote__bash` is not the local `bash`."""
    said = f"{namespace}.{name}" if namespace else name
    spellings = {fold(said), fold(_MCP.sub("", said))} - {""}
    return {tool for spelling in spellings for tool in context.folded_names.get(spelling, ())}


def _repeated_unit(name: str) -> str:
    """`bash` for `bashbash`. A text repeats itself at the first place where it is found in two copies of itself."""
    return name[: (name + name).find(name, 1)]


def _match(name: str, tool: Tool, rule: Rule) -> NameMatch:
    return NameMatch(tool, rule, f"`{name[:80]}` became `{tool.name}`.")

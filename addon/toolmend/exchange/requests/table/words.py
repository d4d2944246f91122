"""The words of refusals that several fixes listen for, as patterns over lower-case text."""


def either(*patterns: str) -> str:
    return "|".join(patterns)


def near(one: str, other: str, gap: int = 60) -> str:
    """Both, in either order, close together on one line."""
    return f"(?:{one}).{{0,{gap}}}(?:{other})|(?:{other}).{{0,{gap}}}(?:{one})"


def member_of(lists: str) -> str:
    """The start of a path, as in `tools[3].` and `tools.3.`."""
    return rf"(?:{lists})\W{{1,3}}\d+\W{{1,4}}"


FORBIDDEN = either(
    r"extra.?(?:forbidden|input|field|key)|extraneous|\bun(?:supported|known|recogni[sz]ed|expected|permitted)",
    r"(?:\bnot|n't) (?:\w+ ){0,2}(?:support|permit|allow|accept|recogni[sz])|cannot find field|disallowed|不支持",
)
WRONG_VALUE = either(FORBIDDEN, r"invalid|not one of|not match|(?:must|should) be")
MISSING = r"missing|required|passed back|must (?:be (?:provided|present|included)|include|have|contain)|缺少"
ILLEGAL_TEXT = either(
    r"too.long|length|at most|exceed|longer than|empty",
    r"pattern|regular expression|regex|a-z|characters|must (?:start|match)|alphanumeric",
)
CONTEXT_FULL = r"context.{0,12}(?:length|window|size|limit)|(?:prompt|input) is too long"
SCHEMA = r"schema|parameters|function.?declarations"
ITEM_TYPE = either(r"type of .?item|item.type", member_of("input") + "type")

REASONING_MISSING = either(near("reasoning|thinking", MISSING), r"reasoning_content.{0,24}empty")
FORCED_WHILE_THINKING = near(r"tool.choice", "reason|thinking", 120)
NO_TOOLS = either(
    near(r"\btools\b|tool_calls", r"empty (?:array|list)|(?:be|non).?empty|too.short|at least (?:1|one)|\[\]|为空"),
    near(r"tool.choice|parallel.tool.calls", r"(?:when|if|unless|without|requires?|no) .{0,12}tools|tools.{0,3}must"),
)

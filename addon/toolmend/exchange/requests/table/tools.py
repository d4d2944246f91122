"""Refusals of the kinds, names and number of tools, and of the choice among them."""

from ....rules import Rule
from ..fix import Fix
from ..fixes import names, tools
from .words import (
    FORBIDDEN,
    FORCED_WHILE_THINKING,
    ILLEGAL_TEXT,
    ITEM_TYPE,
    NO_TOOLS,
    WRONG_VALUE,
    either,
    member_of,
    near,
)

_TOOL_TYPE = either(
    near(r"tools?[ _.]types?|types?\W{1,3}of tools?", either(WRONG_VALUE, "only"), 40),
    member_of("tools") + r"(?:type\b|unknown variant|input tag|function\W{1,4}(?:field required|is required))",
    r"only .{0,16}function.{0,3} (?:tools?|type|is supported)|(?:unsupported|unknown) tool\b",
    near(r"\bnamespace|custom.{0,2} tool|web.search|image.generation|hosted tool|built.?in tool", FORBIDDEN, 40),
)
_A_TOOL = member_of("tools") + r"(?!function|custom|input.schema|parameters|name)"
_ILLEGAL_NAME = either(near(r"(?<!unknown )names?\b", ILLEGAL_TEXT, 80), r"(?:invalid|illegal) (?:function|tool).name")
_A_NAME = r"(?:function|tool|use|\d)\W{0,3}name"

FIXES = (
    Fix(
        Rule.TOOL_CUSTOM,
        tools.retype_custom_tools,
        either(_TOOL_TYPE, ITEM_TYPE, near("custom_tool_call", WRONG_VALUE)),
        clue=either(r"\bcustom", _A_TOOL),
        is_safe=True,
    ),
    Fix(Rule.TOOL_NAMESPACE, tools.flatten_namespaces, _TOOL_TYPE, clue=either("namespace", _A_TOOL), is_safe=True),
    Fix(
        Rule.TOOL_HOSTED,
        tools.remove_hosted_tools,
        _TOOL_TYPE,
        clue=either(r"web.search|image.generation", near(member_of("tools"), r"missing|required|\btype\b", 40)),
        subjects=tools.refused_tool_types,
    ),
    Fix(
        Rule.TOOL_HOSTED,
        tools.remove_hosted_calls,
        either(ITEM_TYPE, r"(?:search|generation|interpreter)_call"),
        is_last_resort=True,
    ),
    Fix(Rule.TOOL_NAME_REFUSED, names.rename_tools, _ILLEGAL_NAME, clue=_A_NAME, subjects=names.name_limit),
    Fix(Rule.PAST_NAME_REFUSED, names.rename_past_calls, _ILLEGAL_NAME, clue=_A_NAME, subjects=names.name_limit),
    Fix(
        Rule.TOOL_CHOICE_NAMED,
        tools.require_only_chosen,
        near(r"tool.choice", either(WRONG_VALUE, "string")),
        clue=r"tool.?choice",
        unless=FORCED_WHILE_THINKING,
        is_safe=True,
    ),
    Fix(Rule.TOOLS_EMPTY, tools.remove_empty_tools, NO_TOOLS, clue=r"\btools\b|tool_calls|tool.choice"),
    Fix(
        Rule.TOOLS_MISSING,
        tools.declare_stub,
        r"tool.?config|\btools\W.{0,16}(?:must be (?:defined|provided|specified)|required)|without\W{1,3}tools",
        unless=r"tool.choice|parallel",
    ),
    Fix(
        Rule.SCHEMA_STRICT,
        tools.relax_strict,
        either(
            r"\bstrict\b|every key|grammar is too large",
            near("additionalproperties", r"(?:be|to) .?false|must be (?:set|supplied)"),
        ),
    ),
    Fix(
        Rule.SCHEMA_STRICT,
        tools.remove_strict,
        near(r"\bstrict\b", r"extra|unknown|unrecogni|cannot find field|is unsupported|unsupported parameter"),
    ),
)

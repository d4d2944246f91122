"""Offers tools in the one form that every server takes: plain functions."""

from collections.abc import Iterator

from .... import jsontext
from ....jsontext import Json, as_object, as_text
from ..draft import Draft, ToolName
from ..layouts import NO_PARAMETERS
from ..nodes import Node
from ..refusal import RefusalText
from .names import hashed_name, legal_name

STUB_NAME = "no_tools_available"
STUB_DESCRIPTION = "No tools are available now. Never call this."
_ONE_STRING = {"type": "object", "properties": {"input": {"type": "string"}}, "required": ["input"]}
_HOSTED_ITEMS = ("web_search_call", "file_search_call", "image_generation_call", "code_interpreter_call")


def remove_empty_tools(draft: Draft) -> None:
    if not draft.body.value.get("tools"):
        _remove_tool_options(draft)
    for entry in draft.entries:
        if not entry.value.get("tool_calls"):
            entry.remove("tool_calls")


def declare_stub(draft: Draft) -> None:
    if not draft.body.value.get("tools") and (draft.calls() or draft.results()):
        function = {"name": STUB_NAME, "description": STUB_DESCRIPTION, draft.layout.schema: NO_PARAMETERS}
        draft.body.set("tools", [draft.layout.new_tool(function)])
        draft.stubs = frozenset({STUB_NAME})


def require_only_chosen(draft: Draft) -> None:
    """Say by the list of tools what `tool_choice` says by name."""
    layout, choice = draft.layout, as_object(draft.body.value.get("tool_choice"))
    names = {layout.inner(chosen).text("name") for chosen in draft.chosen()} - {""}
    tools = [tool.value for tool in draft.body.children("tools") if layout.inner(tool).text("name") in names]
    if not tools or len(tools) < len(names):
        return
    mode = as_object(choice.get("allowed_tools") or choice).get("mode") or layout.any_tool
    options = {key: value for key, value in choice.items() if key == "disable_parallel_tool_use"}
    draft.body.set("tools", tools)
    draft.body.set("tool_choice", mode | options if isinstance(mode, dict) else mode)


def flatten_namespaces(draft: Draft) -> None:
    taken = {tool.text("name") for tool in draft.body.children("tools") if tool.text("type") != "namespace"}
    flat_names: dict[ToolName, str] = {}

    def flat_name(old: ToolName) -> str:
        if old not in flat_names:
            name = legal_name(f"{old.namespace.rstrip('_')}__{old.name}")
            flat_names[old] = hashed_name(name, repr(tuple(old))) if name in taken else name
            taken.add(flat_names[old])
        return flat_names[old]

    def members(namespace: Node) -> Iterator[Json]:
        about = namespace.text("description")
        for member in namespace.children("tools"):
            old = ToolName(namespace.text("name"), member.text("name"))
            draft.rename(old, flat_name(old))
            yield member.value | {"name": flat_name(old)} | _described(about, member.text("description"))
            about = ""  # Once is enough, and a namespace may have hundreds.

    for holder in draft.layout.tool_holders(draft.body):
        tools = holder.children("tools")
        if any(tool.text("type") == "namespace" for tool in tools):
            groups = (members(tool) if tool.text("type") == "namespace" else [tool.value] for tool in tools)
            holder.set("tools", [tool for group in groups for tool in group])
    for mention in (*draft.calls(), *draft.results(), *draft.chosen()):
        if mention.text("namespace"):
            mention.set("name", flat_name(ToolName(mention.text("namespace"), mention.text("name"))))
            mention.remove("namespace")


def retype_custom_tools(draft: Draft) -> None:
    for holder in draft.layout.tool_holders(draft.body):
        for tool in holder.children("tools"):
            _retype_custom_tool(draft, tool, "")
            for member in tool.children("tools"):
                _retype_custom_tool(draft, member, tool.text("name"))
    for chosen in draft.chosen():
        if chosen.text("type") == "custom":
            _make_function(chosen, "function", {})
    retype_custom_calls(draft)


def retype_custom_calls(draft: Draft) -> None:
    for call in draft.calls():
        if call.text("type") in ("custom", "custom_tool_call"):
            arguments = jsontext.dumps({"input": draft.layout.inner(call).text("input")})
            _make_function(call, "function" if "custom" in call.value else "function_call", {"arguments": arguments})
            if "call_id" in call.value:
                call.remove("id")  # The id of an item starts with its type.
    for result in draft.results():
        if result.text("type") == "custom_tool_call_output":
            result.set("type", "function_call_output")
            result.remove("id")


def refused_tool_types(refusal: RefusalText, draft: Draft) -> set[str]:
    """The hosted types that it names or, if it names none of the request's types, all of them."""
    types = {tool.text("type") for tool in draft.body.children("tools")} - {"function", ""}
    return (set(filter(refusal.names, types)) or types) - {"custom", "namespace"}


def remove_hosted_tools(draft: Draft, *types: str) -> None:
    """A tool that the request demands stays: the answer would not be the one that was asked for."""
    demanded = {name for chosen in draft.chosen() for name in (chosen.text("type"), chosen.text("name")) if name}
    had_tools = draft.body.value.get("tools")
    draft.body.drop("tools", lambda tool: tool.get("type") in types and not _is_among(tool, demanded))
    if had_tools and not draft.body.value["tools"]:
        _remove_tool_options(draft)


def remove_hosted_calls(draft: Draft) -> None:
    """What the model made of such a call is in its next message, which stays."""
    for entry in draft.entries:
        if entry.text("type") in _HOSTED_ITEMS:
            entry.report()
    draft.rewrite([entry for entry in draft.entries if entry.text("type") not in _HOSTED_ITEMS])


def relax_strict(draft: Draft) -> None:
    for definition in draft.definitions():
        if definition.value.get("strict"):
            definition.set("strict", False)


def remove_strict(draft: Draft) -> None:
    for definition in draft.definitions():
        definition.remove("strict")


def _remove_tool_options(draft: Draft) -> None:
    draft.body.remove("tools", "tool_choice", "parallel_tool_calls")


def _is_among(tool: Json, names: set[str]) -> bool:
    return as_text(tool.get("type")) in names or as_text(tool.get("name")) in names


def _retype_custom_tool(draft: Draft, tool: Node, namespace: str) -> None:
    if tool.text("type") != "custom" or draft.layout.schema in tool.value:  # In Messages, any function is `custom`.
        return
    given = draft.layout.inner(tool)
    spelling = as_object(given.value.get("format"))
    grammar = as_object(spelling.get("grammar") or spelling)
    rule = "Pass the whole text, as it is, in `input`."
    if grammar.get("definition"):
        rule += f" It must match this {as_text(grammar.get('syntax'))} grammar:\n{as_text(grammar['definition'])}"
    if not namespace:
        draft.rename(ToolName("", given.text("name")), given.text("name"))
    _make_function(tool, "function", _described(given.text("description"), rule) | {"parameters": _ONE_STRING})


def _make_function(node: Node, kind: str, fields: Json) -> None:
    """Turn a custom tool, call or choice into a function's. Chat nests its fields under its type."""
    node.set("type", kind)
    if custom := node.child("custom"):
        node.set("function", {"name": custom.text("name")} | fields)
    else:
        for key, value in fields.items():
            node.set(key, value)
    node.remove("custom", "format", "input")


def _described(*paragraphs: str) -> Json:
    return {"description": "\n\n".join(filter(None, paragraphs))} if any(paragraphs) else {}

"""Reads a chat request."""

from ...context import History, RequestContext, Tool
from ...jsontext import Json, as_count, as_object, as_objects, as_text
from ..model import Request, permitted_names, text_in


def read_request(body: Json) -> Request:
    context = RequestContext(
        tools=[tool for entry in as_objects(body.get("tools")) if (tool := _read_tool(entry)).name],
        permitted=permitted_names(body.get("tool_choice")),
        json_format=as_text(as_object(body.get("response_format")).get("type")).startswith("json"),
        read_history=lambda: _read_history(as_objects(body.get("messages"))),
    )
    return Request(body, context, as_count(body.get("max_completion_tokens") or body.get("max_tokens")))


def names_a_tool(body: Json) -> bool:
    """Whether `tool_choice` forces one tool. OpenAI then finishes its call with `stop`."""
    return as_object(body.get("tool_choice")).get("type") in ("function", "custom")


def reads_parts(body: Json) -> bool:
    """Whether the request is in Mistral's dialect, whose clients read thinking only as a part of `content`."""
    if body.get("tool_choice") == "any" or not body.keys().isdisjoint(("prompt_mode", "safe_prompt", "random_seed")):
        return True
    turns = [message for message in as_objects(body.get("messages")) if message.get("role") == "assistant"]
    parts = (part for turn in turns for part in as_objects(turn.get("content")))
    return any(turn.get("prefix") is False for turn in turns) or any(
        type(part.get("thinking")) is list for part in parts
    )


def _read_history(messages: list[Json]) -> History:
    inputs = [(role, text_in(m.get("content"))) for m in messages if (role := m.get("role")) in ("user", "tool")]
    ids = (as_text(call.get("id")) for m in messages if "tool_calls" in m for call in as_objects(m["tool_calls"]))
    return History([text for _, text in inputs], [text for role, text in inputs if role == "tool"], frozenset(ids))


def _read_tool(entry: Json) -> Tool:
    if entry.get("type") == "custom":
        return Tool(as_text(as_object(entry.get("custom") or entry).get("name")), freeform=True)
    function = as_object(entry.get("function") or entry)
    return Tool(as_text(function.get("name")), function.get("parameters"))

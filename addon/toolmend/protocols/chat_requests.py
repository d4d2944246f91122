"""The tools and the history of a request, as chat completions and Ollama both spell them."""

from ..context import History, RequestContext, Tool
from ..jsontext import Json, as_object, as_objects, as_text
from .model import permitted_names, text_in


def read_context(body: Json) -> RequestContext:
    return RequestContext(
        tools=[tool for entry in as_objects(body.get("tools")) if (tool := _read_tool(entry)).name],
        permitted=permitted_names(body.get("tool_choice")),
        json_format=as_text(as_object(body.get("response_format")).get("type")).startswith("json"),
        read_history=lambda: _read_history(as_objects(body.get("messages"))),
    )


def _read_history(messages: list[Json]) -> History:
    prompts = [text_in(m.get("content")) for m in messages if m.get("role") in ("user", "tool")]
    ids = (as_text(call.get("id")) for m in messages if "tool_calls" in m for call in as_objects(m["tool_calls"]))
    return History(prompts, frozenset(ids))


def _read_tool(entry: Json) -> Tool:
    if entry.get("type") == "custom":
        return Tool(as_text(as_object(entry.get("custom") or entry).get("name")), freeform=True)
    function = as_object(entry.get("function") or entry)
    return Tool(as_text(function.get("name")), function.get("parameters"))

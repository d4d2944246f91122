"""Reads a chat request."""

from ...jsontext import Json, as_count, as_object, as_objects, as_text
from ...offer import Offer, Tool
from ...schema import Schema
from ..model import Request, asks_for_data, permitted_names, text_in


def read_request(body: Json) -> Request:
    messages = as_objects(body.get("messages"))
    inputs = [(role, text_in(m.get("content"))) for m in messages if (role := m.get("role")) in ("user", "tool")]
    calls = (call for message in messages if "tool_calls" in message for call in as_objects(message["tool_calls"]))
    prompts, answer_format = [text for _, text in inputs], as_text(as_object(body.get("response_format")).get("type"))
    offer = Offer(
        tools=[tool for entry in as_objects(body.get("tools")) if (tool := _read_tool(entry)).name],
        permitted=permitted_names(body.get("tool_choice")),
        wants_json=answer_format.startswith("json") or asks_for_data(prompts),
        tool_results=[text for role, text in inputs if role == "tool"],
        earlier_ids=frozenset(as_text(call.get("id")) for call in calls) - {""},
    )
    limit = as_count(body.get("max_completion_tokens") or body.get("max_tokens"))
    return Request(body, offer, prompts, limit)


def _read_tool(entry: Json) -> Tool:
    if entry.get("type") == "custom":
        return Tool(as_text(as_object(entry.get("custom") or entry).get("name")), freeform=True)
    function = as_object(entry.get("function") or entry)
    return Tool(as_text(function.get("name")), Schema.of(function.get("parameters")))

"""Reads a Messages request."""

from ...context import History, RequestContext, Tool
from ...jsontext import Json, as_count, as_object, as_objects, as_text
from ..model import Request, permitted_names, text_in


def read_request(body: Json) -> Request:
    tools = (tool for tool in as_objects(body.get("tools")) if as_text(tool.get("name")))
    context = RequestContext(
        tools=[Tool(tool["name"], tool.get("input_schema")) for tool in tools],
        permitted=permitted_names(body.get("tool_choice")),
        json_format=bool(body.get("output_format") or as_object(body.get("output_config")).get("format")),
        read_history=lambda: _read_history(as_objects(body.get("messages"))),
    )
    return Request(body, context, as_count(body.get("max_tokens")))


def _read_history(messages: list[Json]) -> History:
    prompts, ids = [], set()
    for message in messages:
        content = message.get("content")
        for block in [{"text": content}] if isinstance(content, str) else as_objects(content):
            if block.get("type") == "tool_use":
                ids.add(as_text(block.get("id")))
            elif message.get("role") == "user":
                prompts.append(text_in(block))
    return History(prompts, frozenset(ids))

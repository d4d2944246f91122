"""Reads a Messages request."""

from ...jsontext import Json, as_count, as_object, as_objects, as_text
from ...offer import Offer, Tool
from ...schema import Schema
from ..model import Request, asks_for_data, permitted_names, text_in


def read_request(body: Json) -> Request:
    prompts, results, ids = [], [], set()
    for message in as_objects(body.get("messages")):
        content = message.get("content")
        for block in [{"text": content}] if isinstance(content, str) else as_objects(content):
            if block.get("type") == "tool_use":
                ids.add(as_text(block.get("id")))
            elif message.get("role") == "user":
                prompts.append(text_in(block))
                results += prompts[-1:] if block.get("type") == "tool_result" else []
    tools = (tool for tool in as_objects(body.get("tools")) if as_text(tool.get("name")))
    answer_format = body.get("output_format") or as_object(body.get("output_config")).get("format")
    offer = Offer(
        tools=[Tool(tool["name"], Schema.of(tool.get("input_schema"))) for tool in tools],
        permitted=permitted_names(body.get("tool_choice")),
        wants_json=bool(answer_format) or asks_for_data(prompts),
        tool_results=results,
        earlier_ids=frozenset(ids - {""}),
    )
    return Request(body, offer, prompts, as_count(body.get("max_tokens")))

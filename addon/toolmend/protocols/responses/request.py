"""Reads a Responses request."""

from collections.abc import Iterator

from ...context import History, RequestContext, Tool
from ...jsontext import Json, as_count, as_object, as_objects, as_text
from ..model import Request, permitted_names, text_in


def read_request(body: Json) -> Request:
    items = _items(body)
    # A tool search lists the tools that it loaded in an item of the input.
    declared = [entry for holder in (body, *items) if "tools" in holder for entry in as_objects(holder["tools"])]
    context = RequestContext(
        tools=list(_read_tools(declared)),
        permitted=permitted_names(body.get("tool_choice")),
        json_format=as_text(as_object(as_object(body.get("text")).get("format")).get("type")).startswith("json"),
        read_history=lambda: _read_history(items),
    )
    return Request(body, context, as_count(body.get("max_output_tokens")))


def with_note(body: Json, text_sent: str, note: str) -> Json:
    said = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text_sent}]}
    told = {"type": "message", "role": "user", "content": [{"type": "input_text", "text": note}]}
    return body | {"input": [*_items(body), *([said] if text_sent.strip() else ()), told]}


def _items(body: Json) -> list[Json]:
    given = body.get("input")
    return [{"role": "user", "content": given}] if isinstance(given, str) else as_objects(given)


def _read_history(items: list[Json]) -> History:
    inputs = [item for item in items if "output" in item or item.get("role") == "user"]
    prompts = [text_in(item.get("output", item.get("content"))) for item in inputs]
    return History(prompts, frozenset(as_text(item.get("call_id")) for item in items))


def _read_tools(entries: list[Json], namespace: str = "") -> Iterator[Tool]:
    for entry in entries:
        kind, name = entry.get("type"), as_text(entry.get("name"))
        if kind == "namespace" and not namespace:
            yield from _read_tools(as_objects(entry.get("tools")), name)
        elif name and kind in ("function", "custom"):
            yield Tool(name, entry.get("parameters"), namespace, freeform=kind == "custom")

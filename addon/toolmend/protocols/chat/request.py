"""Reads a chat request."""

from ...jsontext import Json, as_count, as_object, as_objects
from ..chat_requests import read_context
from ..model import Request


def read_request(body: Json) -> Request:
    return Request(body, read_context(body), as_count(body.get("max_completion_tokens") or body.get("max_tokens")))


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

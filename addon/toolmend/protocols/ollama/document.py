"""A reply as one document, which is a stream of one line."""

from collections.abc import Iterable

from ...jsontext import Json, as_object, as_objects, as_text
from ..model import Reply, ReplyCall, argument_text, error_message

_TEXT_KEYS = ("content", "thinking")


def explode(document: Json) -> list[Json] | None:
    is_rendered_prompt = "_debug_info" in document  # The answer to `_debug_render_only`, which is never done.
    if is_rendered_prompt or (document and document.keys().isdisjoint(("message", "done", "error"))):
        return None
    return [{**document, "done": document.get("done", True)}] if document else []


def assemble(lines: Iterable[Json]) -> Json:
    document: Json = {}
    messages, logprobs = [], []
    for line in lines:
        document |= line
        messages.append(as_object(line.get("message")))
        logprobs += as_objects(line.get("logprobs"))
    message: Json = {"content": ""} | {key: value for each in messages for key, value in each.items()}
    message |= {key: "".join(as_text(each.get(key)) for each in messages) for key in _TEXT_KEYS if key in message}
    if calls := [call for each in messages for call in as_objects(each.get("tool_calls"))]:
        message["tool_calls"] = calls
    return document | {"message": message} | ({"logprobs": logprobs} if logprobs else {})


def summarize(document: Json) -> Reply:
    message = as_object(document.get("message"))
    calls = [(entry, as_object(entry.get("function"))) for entry in as_objects(message.get("tool_calls"))]
    return Reply(
        text=as_text(message.get("content")),
        reasoning=as_text(message.get("thinking")),
        calls=[
            ReplyCall(as_text(entry.get("id")), as_text(function.get("name")), argument_text(function.get("arguments")))
            for entry, function in calls
        ],
        finish=as_text(document.get("done_reason")) or ("stop" if document.get("done") else ""),
        usage={key: document[key] for key in ("prompt_eval_count", "eval_count") if key in document},
        error=error_message(document) if document.get("error") else "",
    )

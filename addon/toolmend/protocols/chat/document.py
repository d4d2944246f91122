"""A chat completion as one document, and the way between that and chunks."""

from collections.abc import Iterable
from typing import Any

from ...jsontext import Json, as_count, as_object, as_objects, as_one_or_more_objects, as_text
from ..model import Reply, ReplyCall, argument_text, error_message, text_in
from .errors import is_error

CHUNK = "chat.completion.chunk"
REASONING_KEYS = ("reasoning_content", "reasoning", "reasoning_text")
_JOINED = frozenset({"content", "refusal", "arguments", "input", "text", "summary", *REASONING_KEYS})


def explode(document: Json) -> list[Json] | None:
    if document and "choices" not in document and not is_error(document):
        return None
    chunk = {**document, "object": CHUNK}
    if choices := as_objects(document.get("choices")):
        chunk["choices"] = [_as_delta(position, choice) for position, choice in enumerate(choices)]
    if not choices or not document.get("usage"):
        return [chunk]
    usage = chunk.pop("usage")
    return [chunk, {**chunk, "choices": [], "usage": usage}]


def _as_delta(position: int, choice: Json) -> Json:
    delta = dict(as_object(choice.get("message") or choice.get("delta")))
    # Among these, only a stream's clients trip on what is unset.
    delta = {key: value for key, value in delta.items() if not _is_unset(key, value)}
    if calls := _entries(delta):
        delta["tool_calls"] = [{**call, "index": index} for index, call in enumerate(calls)]
    return {"index": position, **{key: value for key, value in choice.items() if key != "message"}, "delta": delta}


def _is_unset(key: str, value: Any) -> bool:
    return key in ("tool_calls", "function_call", "extra_fields") and value in (None, [])


def _entries(holder: Json) -> list[Json]:
    return as_one_or_more_objects(holder.get("tool_calls"))


def assemble(chunks: Iterable[Json]) -> Json:
    document: Json = {}
    choices: dict[int, _JoinedChoice] = {}
    for chunk in chunks:
        document |= {key: value for key, value in chunk.items() if value or key not in document}
        for choice in as_objects(chunk.get("choices")):
            index = as_count(choice.get("index")) or 0
            (choices.get(index) or choices.setdefault(index, _JoinedChoice())).add(choice)
    return document | {"object": "chat.completion", "choices": [choices[index].whole() for index in sorted(choices)]}


class _Texts(list[str]):
    """Text that is still in pieces."""


class _JoinedChoice:
    def __init__(self) -> None:
        self._fields: Json = {}
        self._message: Json = {}
        self._calls: list[Json] = []
        self._slots: dict[int | None, Json] = {}

    def add(self, choice: Json) -> None:
        delta = as_object(choice.get("delta"))
        if len(choice) > 3 or choice.get("finish_reason") or not self._fields:
            _merge(self._fields, {key: value for key, value in choice.items() if key not in ("delta", "message")})
        _merge(self._message, delta, skip="tool_calls")
        for entry in _entries(delta):
            _merge(self._call_for(entry), entry, skip="index")

    def _call_for(self, entry: Json) -> Json:
        index = as_count(entry.get("index"))
        call = self._slots.get(index)
        named = as_object(entry.get("function")).get("name")
        if call is None or (named and entry.get("id") and call.get("id", entry["id"]) != entry["id"]):
            self._calls.append(call := {})
        self._slots[index] = self._slots[None] = call
        return call

    def whole(self) -> Json:
        message = {"content": None, **self._message, **({"tool_calls": self._calls} if self._calls else {})}
        whole: Json = _joined({**self._fields, "message": message})
        return whole


def _merge(whole: Json, part: Json, skip: str = "") -> None:
    for key, value in part.items():
        known = whole.get(key)
        if key == "arguments":
            value = argument_text(value)
        if key == skip or (not value and key in whole):
            continue
        if key in _JOINED and isinstance(value, str):
            whole[key] = known = known if isinstance(known, _Texts) else _Texts([text_in(known)])
            known.append(value)
        elif isinstance(value, dict):
            whole[key] = known = as_object(known)
            _merge(known, value)
        elif isinstance(known, _Texts):
            known.append(text_in(value))
        elif isinstance(value, list) and isinstance(known, list):
            (extend_details if key == "reasoning_details" else list.extend)(known, value)
        elif not known or key not in ("id", "name", "function"):
            whole[key] = list(value) if isinstance(value, list) else value


def extend_details(details: list[Any], more: list[Any]) -> None:
    """Add `reasoning_details`, in which an item with the last one's index and type continues it."""
    for position, item in enumerate(more):
        last = as_object(details[-1]) if details and not position else {}
        continues = last and isinstance(item, dict) and not (last.get("data") and item.get("data"))
        if continues and all(last.get(key) == item.get(key) for key in ("index", "type")):
            _merge(last, item)
        else:
            details.append(dict(item) if isinstance(item, dict) else item)


def join_details(pieces: Iterable[list[Any]]) -> list[Any]:
    details: list[Any] = []
    for more in pieces:
        extend_details(details, more)
    return [_joined(item) for item in details]


def _joined(value: Any) -> Any:
    if isinstance(value, _Texts):
        return "".join(value)
    if isinstance(value, dict):
        return {key: _joined(child) for key, child in value.items()}
    return [_joined(child) for child in value] if isinstance(value, list) else value


def summarize(document: Json) -> Reply:
    reply = Reply(as_text(document.get("id")), usage=as_object(document.get("usage")))
    for choice in as_objects(document.get("choices")):
        message = as_object(choice.get("message"))
        reply.text += text_in(message.get("content"))
        reply.reasoning += next(filter(None, (text_in(message.get(key)) for key in REASONING_KEYS)), "")
        reply.finish = as_text(choice.get("finish_reason")) or reply.finish
        for entry in [*_entries(message), {"function": message.get("function_call")}]:
            body = as_object(entry.get("function") or entry.get("custom"))
            name, arguments = (as_text(body.get("name")), argument_text(body.get("arguments", body.get("input"))))
            if name or arguments or entry.get("id"):
                reply.calls.append(ReplyCall(argument_text(entry.get("id")), name, arguments))
    reply.error = error_message(document) if document.get("error") else ""
    return reply

"""Mends what the entries of a history hold: arguments, empty text, and lists of parts."""

from .... import jsontext
from ....jsontext import Json
from ....limits import LimitError
from ....protocols.model import argument_text
from ..draft import Draft
from ..layouts import is_text
from ..nodes import Node

UNREADABLE_KEY = "invalid_arguments"
EMPTY_FILLER = "(empty)"
_BESIDES_TEXT = ("tool_calls", "function_call", "refusal", "audio", "images")


def mend_arguments(draft: Draft) -> None:
    layout = draft.layout
    for call in draft.calls():
        if call.value.get("type") in ("custom", "custom_tool_call"):
            continue
        function = layout.inner(call)
        given = function.value.get(layout.arguments)
        if not layout.has_text_arguments:
            function.set(layout.arguments, given if isinstance(given, dict) else _object_from(given))
        elif not (isinstance(given, str) and _spells_object(given)):
            function.set(layout.arguments, jsontext.dumps(_object_from(given)))


def remove_empty(draft: Draft) -> None:
    """A user's turn stays, since without it the assistant's last words could be taken for a prefill."""
    text = draft.layout.result_text
    for result in draft.results():
        result.drop(text, _is_blank_part)
        if not result.value.get(text):
            result.set(text, "")
    draft.body.drop("system", _is_blank_part)
    kept = []
    for entry in draft.entries:
        role = entry.text("role")
        if role in ("system", "developer", "user", "assistant"):
            entry.drop("content", _is_blank_part)
            if entry.value.get("content") == [] and entry.value.get("tool_calls"):
                entry.set("content", None)
            if _is_blank(entry.value.get("content")) and not any(map(entry.value.get, _BESIDES_TEXT)):
                if role != "user":
                    entry.report()
                    continue
                entry.set("content", EMPTY_FILLER)
        kept.append(entry)
    draft.rewrite(kept)


def give_calls_text(draft: Draft) -> None:
    """For servers that take no null, even beside calls."""
    for entry in _with_calls(draft):
        if entry.value.get("content") is None:
            entry.set("content", "")


def avoid_blank_text(draft: Draft) -> None:
    """For servers that take no empty string, even beside calls or as a result."""
    for entry in _with_calls(draft):
        if isinstance(content := entry.value.get("content"), str) and _is_blank(content):
            entry.set("content", None)
    for result in draft.results():
        if _is_blank(result.value.get(draft.layout.result_text)):
            result.set(draft.layout.result_text, EMPTY_FILLER)


def join_parts(draft: Draft) -> None:
    """A list with an image stays: to move that to a user's turn would give a tool's output authority."""
    for result in draft.results():
        _join(result, draft.layout.result_text)
    for entry in draft.entries:
        if "role" in entry.value:
            _join(entry, "content")
    _join(draft.body, "system")


def type_messages(draft: Draft) -> None:
    """llama-server takes the user's messages with no `type`, but the assistant's only with one."""
    for entry in draft.entries:
        if draft.layout.has_typed_entries and entry.text("role") == "assistant" and "type" not in entry.value:
            entry.set("type", "message")


def _join(node: Node, key: str) -> None:
    content = node.value.get(key)
    if isinstance(content, dict):
        node.set(key, content["text"] if is_text(content) else jsontext.dumps(content))
    elif isinstance(content, list) and all(is_text(part) or isinstance(part, str) for part in content):
        node.set(key, "\n".join(part if isinstance(part, str) else part["text"] for part in content))


def _with_calls(draft: Draft) -> list[Node]:
    return [entry for entry in draft.entries if entry.value.get("tool_calls")]


def _is_blank(content: object) -> bool:
    return not content or (isinstance(content, str) and content.isspace())


def _is_blank_part(part: Json) -> bool:
    return part.get("type") in ("text", "input_text", "output_text") and _is_blank(part.get("text"))


def _spells_object(text: str) -> bool:
    try:
        return jsontext.object_in(text) is not None
    except LimitError:
        return False


def _object_from(arguments: object) -> Json:
    value = arguments
    try:
        for _ in range(2):  # They may have been encoded twice.
            value = jsontext.loads_mended(value) if isinstance(value, str) and value.strip() else value
    except (ValueError, LimitError):
        value = arguments
    if isinstance(value, dict):
        return value
    is_empty = value in (None, []) or (isinstance(value, str) and not value.strip())
    return {} if is_empty else {UNREADABLE_KEY: argument_text(arguments)}

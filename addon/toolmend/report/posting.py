"""Keeps the prompt out of reports that may be posted."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import fields, is_dataclass, replace
from functools import partial
from typing import Any, cast

from .. import jsontext
from ..jsontext import Json
from .diff.characters import common_length
from .diff.fields import FieldChange

_CONVERSATION = ("messages", "input", "system", "instructions", "prompt")
_NO_SETTINGS = frozenset({*_CONVERSATION, "tools", "functions", "metadata", "user", "prediction"})
# Strings under these keys are words of the protocol, or names that the reply shows anyway.
_PUBLIC_KEYS = frozenset(
    {"role", "type", "id", "call_id", "tool_call_id", "tool_use_id", "name", "namespace", "status", "model"}
    | {"tool_choice", "effort", "reasoning_effort", "think", "verbosity", "service_tier", "include", "truncation"}
)
_ECHO = re.compile(r'"instructions": ?(?=["\[])')
_QUOTED = re.compile(r"""(?<=["'`])[^"'`\\]{4,}(?=\\*["'`])""")
_QUOTE_LENGTH = 20  # So many characters of the conversation in a row are a quotation.
_ERROR_LENGTH = 4000


def settings_of(request: Json) -> Json:
    return {key: _outline(value, key) for key, value in request.items() if key not in _NO_SETTINGS}


def without_descriptions(schema: Any) -> Any:
    """A tool's descriptions are written for the model, like a prompt."""
    if isinstance(schema, list):
        return [without_descriptions(child) for child in schema]
    if not isinstance(schema, dict):
        return schema
    kept = {key: child for key, child in schema.items() if not (key == "description" and isinstance(child, str))}
    return {key: without_descriptions(child) for key, child in kept.items()}


def outlined(change: FieldChange) -> FieldChange:
    """A change to a request, with the length of each text in place of its words."""
    keys = re.findall(r"[^.\[\]]+", re.sub(r"\[\d+\]", "", change.path)) or [""]
    if keys[0] == "tools" and keys[-1] != "description":
        hide: Callable[[Any], Any] = without_descriptions
    else:
        key = "arguments" if {"arguments", "input"} & set(keys[1:]) else keys[-1]
        hide = partial(_outline, key=key)
    before, after = (text and jsontext.dumps(hide(json.loads(text))) for text in (change.before, change.after))
    return FieldChange(change.path, before, after)


def _outline(value: Any, key: str) -> Any:
    if key == "arguments" or (key == "input" and isinstance(value, dict)):
        value = value if isinstance(value, str) else jsontext.dumps(value)
    if isinstance(value, dict):
        return {child_key: _outline(child, child_key) for child_key, child in value.items()}
    if isinstance(value, list):
        return [_outline(child, key) for child in value]
    if isinstance(value, str) and value and key not in _PUBLIC_KEYS:
        return f"({len(value):,} characters)"
    return value


def without_echo(event: str) -> str:
    """The Responses protocol repeats the system prompt in the reply."""
    if not (echo := _ECHO.search(event)):
        return event
    end = jsontext.value_end(event, echo.end()) or len(event)
    return f'{event[: echo.end()]}"(left out)"{event[end:]}'


def without_quotations(error: str, request: Json) -> str:
    """A server that refuses a request often quotes it. Each stretch that the conversation has too is left out."""
    texts = {text for key in _CONVERSATION for text in _private_texts(request.get(key), key)}
    error = _QUOTED.sub(lambda quoted: "…" if quoted[0] in texts else quoted[0], error[:_ERROR_LENGTH])
    conversation = "\0".join(texts)
    conversation += jsontext.dumps(conversation)  # It may be quoted with its escapes.
    kept: list[str] = []
    start = probe = 0
    while probe + _QUOTE_LENGTH <= len(error):
        if (found := conversation.find(error[probe : probe + _QUOTE_LENGTH])) < 0:
            probe += _QUOTE_LENGTH // 4
            continue
        earlier = common_length(error[start:probe][::-1], conversation[max(0, found - probe) : found][::-1])
        kept += error[start : probe - earlier], "…"
        start = probe = probe + common_length(error[probe:], conversation[found : found + len(error)])
    return "".join(kept) + error[start:]


def _private_texts(value: Any, key: str) -> Iterator[str]:
    if isinstance(value, dict):
        for child_key, child in value.items():
            yield from _private_texts(child, child_key)
    elif isinstance(value, list):
        for child in value:
            yield from _private_texts(child, key)
    elif isinstance(value, str) and key not in _PUBLIC_KEYS:
        yield value


def rewritten[T](value: T, rewrite: Callable[[str], str]) -> T:
    """A copy of a report, or of any part of one, in which each string has been rewritten."""
    copy: Any = value
    if isinstance(value, str):
        copy = rewrite(value)
    elif isinstance(value, list):
        copy = [rewritten(child, rewrite) for child in value]
    elif isinstance(value, dict) and not isinstance(value, Counter):
        copy = {key: rewritten(child, rewrite) for key, child in value.items()}
    elif is_dataclass(value) and not isinstance(value, type):
        copy = replace(value, **{each.name: rewritten(getattr(value, each.name), rewrite) for each in fields(value)})
    return cast(T, copy)

"""Strips a chunk down to OpenAI's schema, for clients that validate replies."""

from collections.abc import Iterator

from ...core import ChangeLog, Event
from ...jsontext import Json, as_object, as_objects
from ...rules import Rule

_CHUNK = {"id", "object", "created", "model", "choices", "usage", "service_tier", "system_fingerprint"}
_CHUNK |= {"obfuscation", "moderation", "metadata", "error"}
_CHOICE = {"index", "delta", "finish_reason", "logprobs"}
_DELTA = {"role", "content", "refusal", "tool_calls", "annotations", "audio"}
_CALL = {"index", "id", "type", "function", "custom"}
_FUNCTION = {"name", "arguments"}
_USAGE_DETAILS = {
    "prompt_tokens_details": {"audio_tokens", "cached_tokens", "cache_write_tokens", "image_tokens", "text_tokens"},
    "completion_tokens_details": {
        *("accepted_prediction_tokens", "rejected_prediction_tokens"),
        *("audio_tokens", "reasoning_tokens", "text_tokens"),
    },
}
_USAGE = {"prompt_tokens", "completion_tokens", "total_tokens", *_USAGE_DETAILS}


def strip(event: Event, changes: ChangeLog, *, legacy: bool) -> None:
    """`legacy` says that the request used `functions`, so that `function_call` is its answer."""
    for holder, allowed in _objects(event.data, (_DELTA | {"function_call"}) if legacy else _DELTA):
        for key in holder.keys() - allowed:
            changes.remove(event, holder, key, Rule.STRICT_FIELDS)


def _objects(chunk: Json, delta_keys: set[str]) -> Iterator[tuple[Json, set[str]]]:
    usage = as_object(chunk.get("usage"))
    yield from ((chunk, _CHUNK), (usage, _USAGE))
    yield from ((as_object(usage.get(key)), allowed) for key, allowed in _USAGE_DETAILS.items())
    for choice in as_objects(chunk.get("choices")):
        delta = as_object(choice.get("delta"))
        yield from ((choice, _CHOICE), (delta, delta_keys))
        for entry in as_objects(delta.get("tool_calls")):
            yield from ((entry, _CALL), (as_object(entry.get("function")), _FUNCTION))

"""Brings a response's usage into the shape that Codex and Copilot insist on."""

from ...core import ChangeLog, Event
from ...jsontext import Json, as_count, as_object
from ...rules import Rule

_SIDES = (("input", "prompt", "cached_tokens"), ("output", "completion", "reasoning_tokens"))


def mend_usage(event: Event, response: Json, changes: ChangeLog) -> Json:
    """Returns the usage. Absent usage stays absent."""
    if not (usage := as_object(response.get("usage"))):
        if response.get("usage") is not None:
            changes.remove(event, response, "usage", Rule.USAGE_SHAPE)
        return usage
    for side, chat_side, detail in _SIDES:
        for suffix in ("tokens", "tokens_details"):
            if usage.get(f"{side}_{suffix}") is None and f"{chat_side}_{suffix}" in usage:
                changes.set(event, usage, f"{side}_{suffix}", usage.pop(f"{chat_side}_{suffix}"), Rule.USAGE_SHAPE)
        changes.set(event, usage, f"{side}_tokens", as_count(usage.get(f"{side}_tokens")) or 0, Rule.USAGE_SHAPE)
        details = as_object(usage.get(f"{side}_tokens_details"))
        filled = details | {detail: as_count(details.get(detail)) or 0}
        changes.set(event, usage, f"{side}_tokens_details", filled, Rule.USAGE_SHAPE)
    if as_count(usage.get("total_tokens")) is None:
        changes.set(event, usage, "total_tokens", usage["input_tokens"] + usage["output_tokens"], Rule.USAGE_SHAPE)
    return usage

"""The ways in which servers spell a finish. Chat's spellings are the standard, since bridges leak them everywhere."""

from ..core import Finish

_MEANINGS = {
    "stop": Finish.NORMAL,
    "tool_calls": Finish.NORMAL,
    "function_call": Finish.NORMAL,
    "length": Finish.LENGTH,
    "content_filter": Finish.FILTERED,
}
BLANK = frozenset({"", "null", "none"})
FAILURES = frozenset(
    {
        *("error", "failed", "abort", "aborted", "cancelled", "canceled", "timeout", "network_error"),
        *("sensitive", "insufficient_system_resource", "malformed_function_call", "engine_overloaded"),
    }
)
_SYNONYMS = {
    "stop": ("eos", "eos_token", "end", "end_turn", "stop_sequence", "complete", "completed", "normal"),
    "tool_calls": ("tool_use", "tool_call", "function_calls"),
    "length": ("max_tokens", "max_output_tokens", "max_length", "model_length", "model_context_window_exceeded"),
    "content_filter": ("content_filtered", "safety", "recitation", "refusal", "prohibited_content"),
}
_STANDARD_SPELLING = {word: standard for standard, words in _SYNONYMS.items() for word in (standard, *words)}


def standard_spelling(label: str) -> str:
    """The standard finish that `label` is known to mean, or else `label`."""
    return _STANDARD_SPELLING.get(label.lower(), label)


def meaning(label: str) -> Finish:
    return _MEANINGS.get(standard_spelling(label), Finish.UNKNOWN)

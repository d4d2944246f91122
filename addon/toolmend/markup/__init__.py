"""Finds tool calls that leaked into a reply's text, in any dialect, and refuses doubtful ones."""

from .markers import compile_all
from .misplaced import call_in_name, calls_in_error
from .outcome import FailedLeak, Fate, FoundCall, Recovered, Refusal, Span
from .recovery import Recovery

__all__ = [
    "FailedLeak",
    "Fate",
    "FoundCall",
    "Recovered",
    "Recovery",
    "Refusal",
    "Span",
    "call_in_name",
    "calls_in_error",
    "compile_all",
]

"""Finds tool calls that leaked into a reply's text, in any dialect, and refuses doubtful ones."""

from .markers import compile_all
from .outcome import FailedLeak, Fate, FoundCall, Recovered, Refusal, Span
from .recovery import Recovery, call_in_name

__all__ = ["FailedLeak", "Fate", "FoundCall", "Recovered", "Recovery", "Refusal", "Span", "call_in_name", "compile_all"]

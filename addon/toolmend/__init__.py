"""Repairs malformed LLM tool calls. Importing this package does not import mitmproxy."""

from .findings import Finding
from .normalizer import Normalizer
from .rules import Rule

__all__ = ["Finding", "Normalizer", "Rule"]

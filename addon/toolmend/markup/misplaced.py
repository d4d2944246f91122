"""Markup that a server's parser left elsewhere than in the text: in a call's name, or in its own error."""

import re
from collections.abc import Iterable
from dataclasses import replace

from ..context import RequestContext
from ..rules import Rule
from . import dialects
from .blocks import fits_schema
from .outcome import FoundCall, Recovered, TextFate
from .recovery import Recovery

# Without one, the last value may be cut.
_ENDS_WITH_CLOSER = re.compile(
    rf"(?:{'|'.join((*dialects.CLOSERS, *(tags.value_end for tags in dialects.TAGS)))})\s*+\Z"
)
_ENDS_WITH_BRACKET = re.compile(r"[^<]*[})]\s*", re.DOTALL)
_QUOTATIONS = (
    re.compile(r"raw='(.*)', err=", re.DOTALL),  # Ollama
    re.compile(r"Failed to parse input at pos \d+: ?(.*)", re.DOTALL),  # llama-server
    re.compile(r"Malformed function call: ?(.*)", re.DOTALL),  # Gemini
)
_GEMINI_CODE = re.compile(r"\s*+(?:print\((default_api\..*)\)|(default_api\..*\)))\s*+", re.DOTALL)


def call_in_name(name: str, context: RequestContext) -> FoundCall | None:
    """The call whose markup is the whole name of a native call."""
    if not (_ENDS_WITH_CLOSER.search(name) or _ENDS_WITH_BRACKET.fullmatch(name)):
        return None
    recovered = _recover(f"<tool_call>{name}</tool_call>", context)
    match recovered.calls:
        case [call] if call.arguments and all(span.fate is TextFate.DROP for span in recovered.spans):
            return call
    return None


def calls_in_error(strings: Iterable[str], context: RequestContext) -> list[FoundCall]:
    """The calls that one of the strings of a parser's error quotes, as its last word.

    The server has objected to them, so each must be closed and must fit its schema.
    """
    for string in strings:
        calls = _recover(_quoted_text(string), context).calls
        if calls and all(call.closed and fits_schema(call) for call in calls):
            return [replace(call, rule=Rule.CALL_IN_ERROR, in_reasoning=False) for call in calls]
    return []


def _quoted_text(string: str) -> str:
    """The model's own text. Groq's `failed_generation` is nothing else."""
    quotations = [match for pattern in _QUOTATIONS if (match := pattern.search(string))]
    text = min(quotations, key=lambda match: match.start())[1] if quotations else string
    code = _GEMINI_CODE.fullmatch(text)
    return f"[{code[1] or code[2]}]" if code else text


def _recover(text: str, context: RequestContext) -> Recovered:
    """Read a whole text. The spans of the result cover all of it."""
    recovery = Recovery(context, lambda _: True)
    early = recovery.content(text) or ()
    recovered = recovery.finish(whole=True, native=())
    return replace(recovered, spans=[*early, *recovered.spans])

"""Reads a refusal into plain, lower-case text, however a server spelled it and gateways wrapped it."""

import json
import re
from collections.abc import Iterator
from functools import cached_property

from ... import jsontext

_BODY_BYTES = 8 << 20  # Some servers quote the whole request before they say what is wrong with it.
_TEXT_LENGTH = 10_000  # That is searched. It is kept short, since other streams wait meanwhile.
_DEPTH = 24
_NO_DIGITS = str.maketrans("", "", "0123456789")

# Where a server quotes the request. What a prompt says must not pass for what the server says.
_ECHO_KEYS = frozenset({"input", "body", "request", "messages", "instructions", "tools", "failed_generation"})
_ECHO = re.compile(r"""(?:['"](?:input|content|text|description)['"]: ?|input_value=)(?=[\[{'"])""")
_GENERIC = re.compile(r"invalid_request(?:_error)?|invalid_argument|bad_?request(?:_?error)?|status(?=\W{1,3}\d)")
_ACCEPTED = re.compile(r"(?:\bexpected(?: one of| tags)?|\bsupported (?:\w+ ){1,2}?are|\bsupported (?:\w+ )?values).*")
# A common word is a field's name only in a path, in quotes, or after a word that says so.
_FIELD = re.compile(
    r"""(?:(?<=[.'"`\[])|(?<=[:,] )|(?<=field )|(?<=parameter )|(?<=property )|(?<=key )|(?<=keyword )|(?<=support ))"""
    r"""[\w$-]++|(?<![\w$-])[\w$-]++(?=[:=]| (?:is |are )?(?:not |un)(?:supported|allowed|permitted)|\n +extra)"""
)
_WORD = re.compile(r"[\w$-]+", re.ASCII)
_LIMIT = re.compile(r"(?:length|at most|exceeds?|max\w*|longer than|\{\d,)\D{0,24}?(\d{1,3})\b|\b(\d{1,3})[ -]char")


class RefusalText:
    def __init__(self, status: int, body: bytes) -> None:
        self.status = status
        whole = "\n".join(_lines(body[:_BODY_BYTES].decode("utf-8-sig", "replace"), _DEPTH))
        # Some servers give a line for each instance of a fault, and these differ only in their indexes.
        lines = {line.translate(_NO_DIGITS): line for line in whole[: 50 * _TEXT_LENGTH].split("\n")}
        self.text = _GENERIC.sub("", "\n".join(lines.values())[:_TEXT_LENGTH].lower())

    def names(self, field: str) -> bool:
        """Whether it speaks of this field, other than in a list of what would be accepted."""
        is_common_word = field.isalpha() and field.islower()
        return field.lower() in (self._fields if is_common_word else self._words)

    def limit(self, least: int, usual: int) -> int:
        """The length that it says is the most, if that is below the usual one."""
        lengths = (int(before or after) for after, before in _LIMIT.findall(self.text))
        return min([usual, *(length for length in lengths if length >= least)])

    @cached_property
    def _fields(self) -> frozenset[str]:
        return frozenset(_FIELD.findall(_ACCEPTED.sub("", self.text)))

    @cached_property
    def _words(self) -> frozenset[str]:
        return frozenset(_WORD.findall(_ACCEPTED.sub("", self.text)))


def _lines(value: object, depth: int) -> Iterator[str]:
    if depth == 0:
        return
    if isinstance(value, str):
        yield from _lines_of_text(value, depth)
    elif isinstance(value, list) and all(isinstance(step, str | int) for step in value):
        yield from _lines(".".join(map(str, value)), depth - 1)  # A path, such as Pydantic's `loc`.
    elif isinstance(value, list):
        for member in value:
            yield from _lines(member, depth - 1)
    elif isinstance(value, dict):
        members = (member for key, member in value.items() if key not in _ECHO_KEYS)
        yield " : ".join(filter(None, ("\n".join(_lines(member, depth - 1)) for member in members)))


def _lines_of_text(text: str, depth: int) -> Iterator[str]:
    """Text, and the JSON that a gateway or an event stream has put inside it."""
    start = min((at for opener in ('{"', "{\n", "[{", "[\n") if (at := text.find(opener)) >= 0), default=None)
    try:
        inner, end = (None, 0) if start is None else json.JSONDecoder().raw_decode(text, start)
    except (ValueError, RecursionError):
        inner = None
    if inner is None or start is None or _ECHO.search(text, max(0, start - 16), start + 1):
        yield _without_echoes(text)
    else:
        yield _without_echoes(text[:start])
        yield from _lines(inner, depth - 1)
        yield from _lines(text[end:], depth - 1)


def _without_echoes(text: str) -> str:
    kept, position = [], 0
    while match := _ECHO.search(text, position):
        kept.append(text[position : match.start()])
        if (end := jsontext.value_end(text, match.end())) is None:
            position = match.end()
            break
        position = end
    return "".join(kept) + text[position:]

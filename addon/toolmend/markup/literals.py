"""Calls written as literals: `call:f{key:value}`, and Python's `[f(key=value)]`.

Python's own parser is not used: it cannot wait for more text, rejects `my-tool(from=1)`, and warns.
"""

import re
from typing import Any

from .. import jsontext
from ..jsontext import Json
from ..rules import Rule
from ..schema import Schema
from . import json_calls
from .attempt import Attempt, NotACallError, check_depth, excerpt, required
from .dialects import NAME, SPACE, STRING_DELIMITERS
from .json_calls import CLOSER, COMMA
from .markers import marker
from .tape import Reading

_DELIMITERS = {delimiter: marker(re.escape(delimiter)) for delimiter in STRING_DELIMITERS}
_DELIMITER = marker(*map(re.escape, STRING_DELIMITERS))
_QUOTE = marker('r?"""', "r?'''", "r?[\"']")
_BRACKET = marker(r"[\[({]")
_CLOSERS = {"[": marker(r"\]"), "(": marker(r"\)"), "{": marker(r"\}")}
_BARE_KEY = marker(r"""[^\s:=,{}\[\]()<>"'][^\n:=,{}\[\]()<>"']{0,127}+(?=[:=])""")
_KEY_END = marker("[:=]")
_WORD_END = marker(r"[^\w.+-]")
_BARE_TEXT_END = {"{": marker("[,{}]"), "[": marker(r"[,{}\[\]]"), "(": marker(r"[,{}()]")}
# Where the schema says that it is a string, a comma ends it only if a key or the closing brace may follow.
_STRIPPED_STRING_END = marker("[{}]", rf",(?=(?:{SPACE}\}}|[^,:={{}}]{{1,160}}+[:=]))")
_LIST = marker(r"\[")
_FUNCTION = marker(rf"(?P<name>{NAME})\(")
_ANOTHER_FUNCTION = marker(rf"[,;]?{SPACE}(?P<name>{NAME})\(")
_OBJECT_IN_PARENTHESES = marker(r"\((?=\{)")
_NOT_AN_ESCAPE = re.compile(r"""\\(?![\n'"abfnrtv0-3]|x[\da-fA-F]{2}|u[\da-fA-F]{4}|U[\da-fA-F]{8})""", re.ASCII)
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89abAB]")
_NO_WORD = object()


def read_notation(attempt: Attempt, name: str) -> Reading[None]:
    tape = attempt.tape
    tool = attempt.tool(name)
    parenthesised = yield from tape.take(_OBJECT_IN_PARENTHESES)
    bracket = yield from attempt.expect(_BRACKET)
    attempt.begun = True
    arguments = yield from _Literals(attempt, bare_text=True).members(bracket.text, tool.schema, 1)
    if parenthesised:
        yield from attempt.expect(_CLOSERS["("])
    attempt.add(tool, arguments, Rule.MARKUP_OBJECT_NOTATION)
    if not attempt.marked and (yield from tape.peek(CLOSER)):
        attempt.marked = True  # Only the opener was lost.


def read_python(attempt: Attempt) -> Reading[None]:
    """Read a list of calls, or calls one after another."""
    tape = attempt.tape
    listed = yield from tape.take(_LIST)
    function = yield from tape.take(_FUNCTION)
    required(function)
    while function:
        tool = attempt.tool(function["name"])
        arguments = yield from _Literals(attempt, bare_text=False).members("(", tool.schema, 1)
        attempt.add(tool, arguments, Rule.MARKUP_PYTHONIC)
        function = yield from tape.take(_ANOTHER_FUNCTION)
    if listed:
        yield from tape.take(COMMA)
        attempt.end = (yield from attempt.expect(_CLOSERS["["])).end


class _Literals:
    """A recursive-descent parser. With `bare_text`, a string may have lost its delimiters."""

    def __init__(self, attempt: Attempt, *, bare_text: bool) -> None:
        self._attempt = attempt
        self._tape = attempt.tape
        self._bare_text = bare_text
        self._unbounded: str | None = None  # The last value, if it was such a string: what follows could be part of it.

    def members(self, bracket: str, schema: Schema, depth: int) -> Reading[Json]:
        members: Json = {}
        while (yield from self._has_more(bracket, first=not members)):
            key = yield from self._string()
            if key is None:
                key = (yield from self._attempt.expect(_BARE_KEY)).text.rstrip()
            yield from self._attempt.expect(_KEY_END)
            self._attempt.begun = True
            if key in members or self._may_be_text(key, schema):
                self._refuse(key)
            members[key] = yield from self._value(bracket, schema.member(key), depth)
        return members

    def _may_be_text(self, key: str, schema: Schema) -> bool:
        """Whether `key` could be more of the string before it. A phrase can hold anything; a lone word cannot."""
        if self._unbounded is None:
            return False
        return key not in (schema.required if len(self._unbounded.split()) > 1 else schema.keys)

    def _items(self, bracket: str, schema: Schema, depth: int) -> Reading[list[Any]]:
        items: list[Any] = []
        while (yield from self._has_more(bracket, first=not items)):
            if items and self._unbounded is not None:
                self._refuse(str(items[-1]))
            items.append((yield from self._value(bracket, schema.item(len(items)), depth)))
        if bracket == "(" and len(items) == 1:  # It may be a value in parentheses, not a tuple.
            raise NotACallError
        return items

    def _has_more(self, bracket: str, *, first: bool) -> Reading[bool]:
        comma = None if first else (yield from self._tape.take(COMMA))
        if (yield from self._tape.take(_CLOSERS[bracket])):
            if comma and self._unbounded is not None:
                self._refuse(",")
            self._unbounded = None
            return False
        if not (first or comma):
            raise NotACallError
        return True

    def _value(self, container: str, schema: Schema, depth: int) -> Reading[Any]:
        start = self._tape.position
        self._unbounded = None
        if (text := (yield from self._string())) is not None:
            return text
        # Once delimiters are stripped, only the schema knows that `[a]` or `007` was a string.
        is_text = self._bare_text and not self._attempt.marked and schema.types == {"string"}
        if not is_text and (bracket := (yield from self._tape.take(_BRACKET))):
            check_depth(depth + 1)
            read = self.members if bracket.text == "{" else self._items
            return (yield from read(bracket.text, schema, depth + 1))
        ends = _BARE_TEXT_END[container] if self._bare_text else _WORD_END
        stop = required((yield from self._tape.find(_STRIPPED_STRING_END if is_text and container == "{" else ends)))
        self._tape.position = stop.start
        raw = self._tape.between(start, stop.start)
        if not is_text and (value := _word(raw.strip())) is not _NO_WORD:
            return value
        if not self._bare_text or _DELIMITER.whole.search(raw):
            raise NotACallError
        self._unbounded = raw
        return raw

    def _string(self) -> Reading[str | None]:
        tape = self._tape
        if opener := (yield from tape.take(_DELIMITER)):
            self._attempt.marked = True
            closer = required((yield from tape.find(_DELIMITERS[opener.text])))
            return tape.between(opener.end, closer.start)
        if opener := (yield from tape.take(_QUOTE)):
            text = tape.between(opener.end, (yield from json_calls.skip_string(tape, opener.text.lstrip("r"))))
            return text if opener.text[0] == "r" else _unescape(text)
        return None

    def _refuse(self, place: str) -> None:
        self._attempt.refuse(Rule.MARKUP_AMBIGUOUS, f"The arguments can be read in two ways at {excerpt(place)}.")


def _word(text: str) -> Any:
    try:
        return jsontext.loads(jsontext.PYTHON_WORDS.get(text, text))
    except ValueError:
        return _NO_WORD


def _unescape(text: str) -> str:
    """Decode Python's escapes. As in Python, a backslash that starts none is itself."""
    if "\\" not in text:
        return text
    escaped = _NOT_AN_ESCAPE.sub(r"\\x5c", text.replace("\\\\", r"\x5c"))
    try:
        decoded = escaped.encode("latin-1", "backslashreplace").decode("unicode_escape")
    except ValueError:
        raise NotACallError from None
    if _SURROGATE_ESCAPE.search(escaped):
        return decoded.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
    return decoded
